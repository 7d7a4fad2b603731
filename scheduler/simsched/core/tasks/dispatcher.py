"""Which ready task goes to which host, and when."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from simsched.base.rules import owner_of
from simsched.core.tasks.host_states import Assignment
from simsched.core.tasks.matching import Kind, kind_of
from simsched.core.tasks.placer import Placer
from simsched.core.tasks.task_graph import Slot
from simsched.interface.scores import OrderView, Tasks, keys_of
from simsched.workload.tasks.model import Graph

TaskOrder = Callable[[Tasks, OrderView], Any]
Entry = tuple[Any, ...]  # a task's keys, and last its number


class Drop(NamedTuple):
    """No host has room for the task, so it never runs."""

    task: int


class Dispatcher:
    """Gives out ready tasks in order, each to the host with the best score."""

    def __init__(
        self,
        graph: Graph,
        placer: Placer,
        order: TaskOrder | None = None,
        *,
        pull: bool = False,
        drop: bool = False,
    ) -> None:
        self.declined: list[int] = []  # the tasks that the score has just left waiting
        self._graph, self._placer, self._hosts = graph, placer, placer.hosts
        self._order, self._pull, self._drop = order, pull, drop
        self._keys_change = order is not None and not getattr(owner_of(order), "fixed_keys", False)
        self._unordered: list[int] = []
        self._ready: dict[Kind, list[Entry]] = {}  # a heap for each kind

    def add(self, task: int) -> None:
        self._unordered.append(task)

    def give_up(self, task: int) -> None:
        """It will never be ready."""

    def planned_slot(self, task: int) -> tuple[int, int] | None:
        """The task's turn in the plan and its host there, if it has yet to be given out."""
        return None

    def waiting(self) -> list[int]:
        ordered = (entry[-1] for heap in self._ready.values() for entry in heap)
        return sorted([*self._unordered, *ordered])

    def waiting_kinds(self) -> list[Kind]:
        """Of the tasks that the last dispatch left at the master."""
        return list(self._ready)

    def dispatch(self) -> Iterator[Assignment | Drop]:
        """Once a task finds no host, neither will the rest of its kind. Other kinds go on."""
        self._placer.wake_at, self.declined = math.inf, []
        if not (self._unordered or self._ready):
            return
        self._put_in_order()
        hosts, declined = self._hosts, []
        heads = [(heap[0], kind) for kind, heap in self._ready.items()]
        heapify(heads)
        while heads and (not self._pull or hosts.has_a_free_core()):
            entry, kind = heappop(heads)
            needs_room = self._pull or self._drop
            rows = hosts.with_room(kind) if needs_room else hosts.matcher.offer(kind).rows
            if not len(rows) and not self._drop:
                continue
            heap, task = self._ready[kind], entry[-1]
            heappop(heap)
            if heap:
                heappush(heads, (heap[0], kind))
            else:
                del self._ready[kind]
            if not len(rows):
                yield Drop(task)
            elif (host := self._placer.choose(task, kind, rows)) is not None:
                yield self._placer.assign(task, kind, host)
            else:
                declined.append(entry)
        for entry in declined:
            self.declined.append(entry[-1])
            self._push(entry)

    def _put_in_order(self) -> None:
        if self._keys_change:
            self._unordered, self._ready = self.waiting(), {}
        tasks, self._unordered = self._unordered, []
        keys = []
        if self._order and tasks:
            view = OrderView(self._hosts.now, self._placer.columns.of_all())
            answer = self._order(self._placer.tasks.columns(tasks), view)
            keys = keys_of(answer, len(tasks), "order", f"time {view.now:.15g}", "tasks")
        for entry in zip(*(key.tolist() for key in keys), tasks, strict=True):
            self._push(entry)

    def _push(self, entry: Entry) -> None:
        heappush(self._ready.setdefault(kind_of(self._graph.tasks[entry[-1]]), []), entry)


class PlannedDispatcher(Dispatcher):
    """Keeps to the planned hosts and order. A task whose host cannot take it goes by the score."""

    def __init__(self, graph: Graph, placer: Placer, slots: list[Slot], *, pull: bool) -> None:
        super().__init__(graph, placer, pull=pull)
        self._slots = {slot.task: (turn, slot.host) for turn, slot in enumerate(slots)}
        self._lines: dict[int, deque[int]] = {}
        for slot in slots:
            self._lines.setdefault(slot.host, deque()).append(slot.task)
        self._runnable: dict[int, bool] = {}  # False for a task that was given up
        self._dirty: set[int] = set()

    def add(self, task: int) -> None:
        if task in self._slots:
            self._runnable[task] = True
            self._dirty.add(self._slots[task][1])
        else:
            super().add(task)

    def give_up(self, task: int) -> None:
        self._runnable[task] = False
        self._dirty.add(self._slots[task][1])

    def planned_slot(self, task: int) -> tuple[int, int] | None:
        return self._slots.get(task)

    def dispatch(self) -> Iterator[Assignment | Drop]:
        dirty, self._dirty = self._dirty, set()
        for host in sorted(dirty):
            if self._hosts.sleep and self._hosts.sleep.is_shutting_down(host):
                self._dirty.add(host)
                continue
            line = self._lines[host]
            while line and line[0] in self._runnable:
                task = line.popleft()
                del self._slots[task]
                if not self._runnable.pop(task):
                    continue
                kind = kind_of(self._graph.tasks[task])
                if self._hosts.matcher.offer(kind).able[host]:
                    yield self._placer.assign(task, kind, host)
                else:
                    super().add(task)
        yield from super().dispatch()

"""What a planner sees: the graph, its costs, and the plan so far."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simsched.base.columns import Column, read_only
from simsched.base.errors import PolicyError
from simsched.core.tasks.bookings import TIE, Bookings
from simsched.core.tasks.estimates import MASTER, Estimates
from simsched.core.tasks.matching import Matcher, kind_of
from simsched.core.tasks.storage import Copies, File, Input
from simsched.interface.scores import Hosts, Task
from simsched.workload.tasks.model import Graph

_DECIMALS = round(-math.log10(TIE))


class Slot(NamedTuple):
    start: float
    finish: float
    sequence: int  # so that sorted slots never put a task before its predecessor
    task: int
    host: int


class DraftPlan:
    """The plan so far. Tasks join it in an order that respects their precedence."""

    def __init__(
        self,
        graph: Graph,
        matcher: Matcher,
        estimates: Estimates,
        copies: Copies,
        require_route: Callable[[int, int], None],
        master: int,
    ) -> None:
        """`master` is the worker that shares the master's host, or else MASTER."""
        self.graph, self.matcher, self.estimates = graph, matcher, estimates
        self.slots: dict[int, Slot] = {}
        self.was_consulted = False  # whether the planner has asked when a task would finish
        self.bookings = Bookings(graph, matcher)
        offers = (matcher.offer(kind_of(record)) for record in graph.tasks)
        self.run_times = np.array([estimates.run_times(*pair) for pair in enumerate(offers)])
        self.arrivals = np.zeros_like(self.run_times)  # of a ready task's inputs, at each host
        self.is_ready = np.zeros(len(graph.tasks), bool)
        self._copies, self._require_route, self._master = copies, require_route, master
        self._missing = list(map(len, graph.predecessors))
        self._ready_readers: dict[File, set[int]] = {}
        for task, missing in enumerate(self._missing):
            if not missing:
                self._admit(task)

    def starts(self, tasks: Any) -> Column:
        return self.bookings.starts(tasks, self.arrivals[tasks], self.run_times[tasks])

    def add(self, task: int, host: int) -> None:
        inputs, run_time = self._inputs(task), float(self.run_times[task, host])
        if self.arrivals[task, host] == math.inf:
            for _, source, _ in inputs:
                self._require_route(source, host)
        start = self.bookings.book(task, host, float(self.arrivals[task, host]), run_time)
        self.slots[task] = Slot(start, start + run_time, len(self.slots), task, host)
        self.is_ready[task] = False

        fetched = [file for wanted in inputs for file in self._copies.expect(wanted, host)]
        for reader in set[int]().union(*(self._ready_readers[file] for file in fetched)):
            if self.is_ready[reader]:
                self._estimate_arrivals(reader)
        for successor, _ in self.graph.successors[task]:
            self._missing[successor] -= 1
            if not self._missing[successor]:
                self._admit(successor)

    def in_starting_order(self) -> list[Slot]:
        """The order in which each host is to start its own tasks."""
        slots = list(self.slots.values())
        return sorted(slots) if self.bookings.fills_gaps else slots

    def _admit(self, task: int) -> None:
        self.is_ready[task] = True
        inputs = self._estimate_arrivals(task)
        for _, _, files in inputs:
            for file in files:
                self._ready_readers.setdefault(file, set()).add(task)
        if inputs and (self.arrivals[task] + self.run_times[task]).min() == math.inf:
            for _, source, _ in inputs:
                self._require_route(source, int(self.run_times[task].argmin()))

    def _estimate_arrivals(self, task: int) -> list[Input]:
        inputs = self._inputs(task)
        self.arrivals[task] = np.maximum(self._ready_time(task), self._copies.arrivals(inputs))
        return inputs

    def _ready_time(self, task: int) -> float:
        finishes = (self.slots[other].finish for other, _ in self.graph.predecessors[task])
        return max(self.graph.tasks[task].release, self.graph.origin, *finishes)

    def _inputs(self, task: int) -> list[Input]:
        inputs = []
        for writer, files in self._copies.read_by(task).items():
            if writer == MASTER:
                inputs.append((self._ready_time(task), self._master, files))
            else:
                inputs.append((self.slots[writer].finish, self.slots[writer].host, files))
        return inputs


class TaskGraph:
    """A planner's view. Tasks are numbered in file order and hosts in worker order, both from 0."""

    def __init__(self, plan: DraftPlan, tasks: Callable[[], Sequence[Task]], hosts: Hosts) -> None:
        self.hosts = hosts
        self.run_times = read_only(plan.run_times)
        self._plan, self._graph, self._tasks = plan, plan.graph, tasks

    def __len__(self) -> int:
        return len(self._graph.tasks)

    @cached_property
    def tasks(self) -> Sequence[Task]:
        return self._tasks()

    def predecessors(self, task: int) -> dict[int, float]:
        """With the bytes that each sends it."""
        return dict(self._graph.predecessors[task])

    def successors(self, task: int) -> dict[int, float]:
        """With the bytes that it sends each."""
        return dict(self._graph.successors[task])

    def mean_transfer_time(self, size: float) -> float:
        """Between two different hosts."""
        return self._plan.estimates.mean_transfer(size)

    @cached_property
    def upward_ranks(self) -> Column:
        """The longest path from each task's start to the end, in mean times."""
        return self._plan.estimates.upward_ranks(self._plan.matcher)

    @cached_property
    def downward_ranks(self) -> Column:
        """The longest path from the beginning to each task's start, in mean times."""
        plan, ranks = self._plan, np.zeros(len(self))
        for task in self.in_order():
            end = ranks[task] + plan.estimates.mean_run_time(task, plan.matcher)
            for successor, size in self._graph.successors[task]:
                ranks[successor] = max(ranks[successor], end + self.mean_transfer_time(size))
        return read_only(ranks)

    def in_order(self, keys: Iterable[Any] | None = None) -> list[int]:
        """Every task after its predecessors; otherwise the lowest key first, then file order."""
        listed = None if keys is None else list(keys)
        if listed is not None and len(listed) != len(self):
            raise PolicyError(f"in_order was given {len(listed)} keys; expected one for each task")
        return self._graph.in_order(listed)

    def fill_gaps(self) -> None:
        """Let a task go before those planned earlier on its host, where it fits between them."""
        if self._plan.slots:
            raise PolicyError("call fill_gaps() before the first task is planned")
        self._plan.bookings.fills_gaps = True

    # The rest follow the plan, in which each pair takes effect as it is yielded.

    @property
    def ready(self) -> Column:
        """The tasks that are not planned, and whose predecessors all are."""
        return np.flatnonzero(self._plan.is_ready)

    def earliest_finish(self, task: int | Sequence[int] | Column) -> Column:
        """Of a ready task on each host, or infinity where it cannot run. Several get a row each."""
        tasks = self._ready_ones(task)
        finishes: Column = self._plan.starts(tasks) + self._plan.run_times[tasks]
        return finishes.round(_DECIMALS)  # so that rounding does not settle ties

    def free_from(self, task: int) -> Column:
        """When each host has room for the task, after starting all that is planned there."""
        return self._plan.bookings.free_from(task).round(_DECIMALS)

    def planned(self, task: int) -> tuple[int, float, float] | None:
        """The task's host, start and finish, or None if it is not planned yet."""
        slot = self._plan.slots.get(task)
        return None if slot is None else (slot.host, slot.start, slot.finish)

    def _ready_ones(self, task: int | Sequence[int] | Column) -> Any:
        tasks = np.asarray(task)
        if not self._plan.is_ready[tasks].all():
            other = next(each for each in tasks.flat if not self._plan.is_ready[each])
            why = (
                "it is planned already"
                if other in self._plan.slots
                else ("one of its predecessors is not planned; yield each pair as you choose it")
            )
            raise PolicyError(f"task {self._graph.tasks[other].id!r} has no earliest finish: {why}")
        self._plan.was_consulted = True
        return tasks

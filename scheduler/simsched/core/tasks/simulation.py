"""The simulation of a run of tasks. It follows the graph, and hands out what becomes ready."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from operator import le

from simsched.base.errors import PolicyError, SimulationError, listing
from simsched.base.states import State
from simsched.base.tables import table_of
from simsched.core.attempts import Ending
from simsched.core.orders import Engine, Transfer
from simsched.core.outages import refuse_endless_retries
from simsched.core.phases import Phase
from simsched.core.power import PowerStates
from simsched.core.simulation import Simulation
from simsched.core.speculation.speculator import note_if_too_brief
from simsched.core.tasks.backups import Backups
from simsched.core.tasks.dispatcher import Placer, TaskDispatcher
from simsched.core.tasks.host_queues import HostQueue, HostQueues, TaskAttempt
from simsched.core.tasks.host_states import HostStates
from simsched.core.tasks.matching import Matcher, largest_capacity
from simsched.core.tasks.planning import DraftPlan, TaskGraph, make_plan
from simsched.core.tasks.scenario import (
    DecisionRow,
    TaskRow,
    TaskRules,
    TasksOutcome,
    TasksScenario,
    rows_of,
)
from simsched.core.tasks.staging import DataStaging
from simsched.core.tasks.storage import Places, Storage
from simsched.core.tasks.views import HostColumns, TaskViews
from simsched.core.timers import Alarm
from simsched.interface.power import HostPower
from simsched.platform.capabilities import PARTS, Resize
from simsched.workload.noise import Noise


class TasksSimulation(Simulation):
    decides_on_catching_up = False  # that would take the last instant's time for a gap's end

    def __init__(self, scenario: TasksScenario, rules: TaskRules, engine: Engine) -> None:
        power = None
        if scenario.idle_timeout < math.inf:
            power = PowerStates(
                scenario.machine, scenario.idle_timeout, scenario.graph.first_release
            )
        super().__init__(scenario, engine, power)
        graph = scenario.graph
        workers = scenario.platform.workers
        self._scenario = scenario
        self._graph = graph = scenario.graph
        self._rules = rules
        workers = scenario.platform.workers
        ids = [task.id for task in graph.tasks]
        self.tasks = Phase[TaskAttempt]("task", ids, sum(host.cores for host in workers))
        places = Places(scenario.platform, engine)
        self._storage = Storage(graph, places, reuse=scenario.reuses_files)
        self._hosts = HostStates(scenario, self._storage, power)
        queues = list(map(HostQueue, workers, self._hosts.capacity.T.tolist()))
        self._queues = HostQueues(self, self.tasks, queues, self._on_done, self._on_time_limit)
        self._staging = DataStaging(self, self._queues, self._storage)
        self._noise = Noise(scenario.noise, scenario.seed, scenario.size)

        self._placer = self._new_placer()
        drop = scenario.drops_when_full
        pull = rules.dispatch == "pull" and not drop
        order = None if rules.planner else rules.order
        self._dispatcher = TaskDispatcher(graph, self._placer, order, pull=pull, drop=drop)
        self._backups = Backups(
            self, scenario, self.tasks, self._queues, self._placer, rules.speculation
        )
        self._observers = rules.hooks("task_finished", 3)
        self._wake_up = Alarm(self.timers)

        self._missing = list(map(len, graph.predecessors))
        self._ready_at = self._placer.tasks.ready_at
        self._resized: set[int] = set()  # the hosts whose capacity has changed in this instant
        self._turns: list[int] = []
        self._dropped: dict[int, float] = {}
        self._planned_times: dict[int, tuple[float, float]] = {}

    def _new_placer(self) -> Placer:
        scenario = self._scenario
        views_of = partial(TaskViews, matcher=self._hosts.matcher, places=self._storage.places)
        columns = HostColumns(self._graph, self._hosts, HostPower(scenario.platform.workers))
        placer = Placer(self._graph, self._hosts, columns, views_of(self._graph), self._rules.score)
        if scenario.logs_decisions:
            placer.log = []
        for prepare in self._rules.hooks("before_run", 2):
            prepare(columns.of_all(), views_of(scenario.shown_before_the_run).all())
        return placer

    def instants(self) -> Iterator[float]:
        if self._rules.planner:
            self.plan(range(self._scenario.size), self.now)
        for task, missing in enumerate(self._missing):
            if not missing:
                self._release(task)
        for resize in self._scenario.resizes:
            self.timers.set(resize.time, partial(self._on_resize, resize))
        return super().instants()

    def plan(self, tasks: Sequence[int], time: float) -> None:
        """Have the planner place these tasks, none of them released, on hosts idle from this time.

        They are in file order, and all their predecessors are among them.
        """
        assert self._rules.planner
        graph = self._graph.part(tasks)
        storage = Storage(graph, self._storage.places, reuse=self._storage.reuse)
        draft = DraftPlan(graph, time, self._at_full_size, storage)
        view = TaskGraph(draft, map(self._placer.tasks.one, tasks), self._placer.columns.of_all())
        for planned in make_plan(self._rules.planner, draft, view):
            self._dispatcher.plan(tasks[planned.task], planned.host)
            self._planned_times[tasks[planned.task]] = planned.start, planned.finish

    def is_finished(self) -> bool:
        return self.done == self._scenario.size

    def outcome(self) -> TasksOutcome:
        note_if_too_brief(self._rules.speculation, [self.tasks])
        attempts = chain.from_iterable(self.tasks.attempts)
        supplied = ((each.task, each.worker) for each in attempts if not each.missing)
        decisions = self._placer.log
        return TasksOutcome(
            attempts=table_of(TaskRow, list(rows_of(self._graph, self.tasks, self._dropped))),
            decisions=None if decisions is None else table_of(DecisionRow, decisions),
            turns=self._turns,
            planned=self._planned_times,
            bytes_fetched_again=self._storage.bytes_fetched_again(supplied),
            hosts=self.host_events(),
        )

    def decide(self) -> None:
        self._hosts.now = self.now
        if self.hosts.power:
            self.hosts.finish_transitions()
        if self._resized:
            self._apply_capacities()
        for task, host in self._dispatcher.dispatch():
            self._turns.append(task)
            if host is None:
                self._dropped[task] = self._ready_at[task]
                self._give_up(task)
            else:
                self._assign(task, host)
        self._wake_up.set(self._placer.wake_at)
        is_a_heartbeat = self._rules.speculation is not None and self._backups.take_heartbeat()
        if is_a_heartbeat:
            for task, host in self._backups.choose(self.now):
                self._assign(task, host)
        if self.hosts.power:
            self.hosts.shut_down_idle_hosts()
        self._staging.advance()
        self._queues.advance()
        if self._rules.speculation:
            # A task that the score has turned down is offered again at every instant.
            is_calm = not (self.commands or self._dispatcher.declined)
            self._backups.time_the_next_heartbeat(may_skip=is_a_heartbeat and is_calm)
        if self.nothing_can_happen() and not self.is_finished():
            raise self._why_stuck()

    def _why_stuck(self) -> SimulationError:
        stuck = f"the work can never finish: from time {self.now:.15g}"
        if declined := self._dispatcher.declined:
            return PolicyError(
                f"{stuck}, nothing runs, and the score is inf on every host for "
                f"{listing(self.tasks.ids[task] for task in declined)}. "
                "Give some host a finite score, or return WakeAt(time) to be asked again. "
                "Memory that a host does not state is infinite."
            )
        names = listing(self.tasks.ids[task] for task in self._dispatcher.waiting())
        return SimulationError(f"{stuck}, no host is left that can run {names}")

    # The life of a task, in order.

    def _release(self, task: int) -> None:
        """Its predecessors are done."""
        if (release := self._graph.tasks[task].release) > self.now:
            self.timers.set(release, partial(self._release, task))
        else:
            self.tasks.states[task] = State.WAITING
            self._ready_at[task] = self.now
            self._dispatcher.add(task)

    def _assign(self, task: int, host: int) -> None:
        implementation = self._hosts.matcher.implementation_on(host, self._graph.tasks[task])
        number = self.tasks.next_number(task)
        luck = self._noise.factor(task, number)
        ready = float(self._ready_at[task])
        attempt = TaskAttempt(self, task, number, host, implementation, luck, ready)
        attempt.preferred_gpu = self._placer.preferred_gpu(attempt)
        self._hosts.give(attempt)
        self.tasks.assign(attempt)
        self._queues.enqueue(attempt)
        if attempt.boot_wait:
            self.timers.set(self.now + attempt.boot_wait, partial(self._on_booted, attempt))
        else:
            self._send(attempt, self._on_order)

    def _on_booted(self, attempt: TaskAttempt) -> None:
        if attempt.state is State.STARTING:
            self._send(attempt, self._on_order)

    def _send(self, attempt: TaskAttempt, then: Callable[[TaskAttempt], None]) -> None:
        """Send the task's order or its report. That takes time only with `--dispatch-bytes`."""
        size = self._scenario.dispatch_bytes
        master = self._scenario.platform.master
        if size is None or (host := self._scenario.platform.workers[attempt.worker]) is master:
            then(attempt)
        else:
            source, target = (host, master) if attempt.ending else (master, host)
            self.give(Transfer(target, [(source, size)]), lambda time: then(attempt))

    def _on_order(self, attempt: TaskAttempt) -> None:
        if attempt.state is State.STARTING:
            self._queues.receive(attempt, 0.0)
            self._staging.fetch(attempt)

    def _on_done(self, attempt: TaskAttempt) -> None:
        for rival in self.tasks.complete(attempt, attempt.finish):
            self._stop(rival, Ending.CANCELLED)
        self._send(attempt, self._on_report)

    def _on_report(self, attempt: TaskAttempt) -> None:
        self._hosts.withdraw(attempt, self.now)
        self._storage.write(attempt.task, attempt.worker)
        self.count_one_done()
        for observe in self._observers:
            task = self._placer.tasks.one(attempt.task, attempt.implementation)
            observe(task, attempt.worker, attempt.finish - attempt.start)
        successors = [successor for successor, _ in self._graph.successors[attempt.task]]
        if planned := self._dispatcher.planned:
            held = [task for task in successors if self.tasks.states[task] is State.HELD]
            for (_, host), reader in sorted((planned[t], t) for t in held if t in planned):
                self._staging.send_ahead(attempt.task, reader, host)
        for successor in successors:
            self._missing[successor] -= 1
            if not self._missing[successor]:
                self._release(successor)

    # What cuts an attempt short.

    def _stop(self, attempt: TaskAttempt, ending: Ending) -> bool:
        """True if its task is left with no attempt."""
        self._queues.remove(attempt, self.now)
        self._staging.abandon(attempt)
        self._hosts.withdraw(attempt, self.now)
        return self.tasks.end(attempt, ending)

    def _take_back(self, attempt: TaskAttempt, ending: Ending) -> None:
        if self._stop(attempt, ending):
            self._dispatcher.add(attempt.task)

    def _on_time_limit(self, attempt: TaskAttempt) -> None:
        """Unless a backup runs on, the task fails."""
        if self._stop(attempt, Ending.TIMED_OUT):
            self._give_up(attempt.task)

    def _give_up(self, task: int) -> None:
        """The task will never be done, so everything after it fails."""
        self.tasks.states[task] = State.ENDED
        failed = [task]
        while failed:
            self.count_one_done()
            for successor, _ in self._graph.successors[failed.pop()]:
                if self.tasks.states[successor] is State.HELD:
                    self.tasks.states[successor] = State.ENDED
                    self._dispatcher.give_up(successor)
                    failed.append(successor)

    def on_outages(self, changes: list[tuple[int, bool]]) -> None:
        for host, is_up in changes:
            self._resized.add(host)
            if not is_up:
                queue = self._queues.of_host[host]
                for attempt in list(queue.running):
                    refuse_endless_retries(f"task {self.tasks.ids[attempt.task]}", attempt.number)
                    self._take_back(attempt, Ending.LOST)
                for attempt in list(queue.waiting):
                    self._take_back(attempt, Ending.CANCELLED)
                self._staging.on_failure(host)

    def has_use_for(self, worker: int) -> bool:
        queue = self._queues.of_host[worker]
        if queue.running or queue.waiting or self._staging.is_sending_ahead_to(worker):
            return True
        if self._hosts.sleep or self._dispatcher.declined:
            return True
        if worker in self.hosts.outages.down and self._backups.could_use_room:
            return True
        offers = map(self._at_full_size.offer, self._dispatcher.waiting_kinds())
        return any(offer.able[worker] for offer in offers)

    @cached_property
    def _at_full_size(self) -> Matcher:
        resources = self._scenario.resources
        return Matcher(resources, largest_capacity(resources, self._scenario.resizes))

    def _on_resize(self, resize: Resize) -> None:
        capacity = resize.capacity * PARTS[resize.resource]
        self._queues.of_host[resize.host].capacity[resize.resource] = capacity
        self._resized.add(resize.host)

    def _apply_capacities(self) -> None:
        """What a host has become too small for goes back to the master."""
        for host in sorted(self._resized):
            queue = self._queues.of_host[host]
            is_down = host in self.hosts.outages.down
            self._hosts.resize(host, [0] * len(queue.capacity) if is_down else queue.capacity)
            self._queues.dirty.add(host)
            for attempt in list(queue.waiting):
                if not all(map(le, attempt.need, queue.capacity)):
                    self._take_back(attempt, Ending.CANCELLED)
        self._resized.clear()

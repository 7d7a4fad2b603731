"""The state machine of a run of tasks. It follows the graph, and hands out what becomes ready."""

import math
from functools import cached_property, partial
from operator import le

from simsched.base.errors import PolicyError, SimulationError, listing
from simsched.base.states import State
from simsched.core.orders import Engine, Transfer
from simsched.core.outages import refuse_endless_retries
from simsched.core.phases import Phase
from simsched.core.power import PowerStates
from simsched.core.simulation import Simulation
from simsched.core.speculation.speculator import Speculator, note_if_too_brief
from simsched.core.tasks.backups import Backups
from simsched.core.tasks.dispatcher import Drop
from simsched.core.tasks.heartbeats import Heartbeats
from simsched.core.tasks.host_queues import HostQueue, HostQueues, TaskAttempt
from simsched.core.tasks.host_states import Assignment
from simsched.core.tasks.matching import Matcher, largest_capacity
from simsched.core.tasks.rules import TaskRules
from simsched.core.tasks.scenario import TasksOutcome, TasksScenario, rows_of
from simsched.core.tasks.setup import make_policy
from simsched.core.tasks.staging import DataStaging
from simsched.core.timers import Alarm
from simsched.platform.capabilities import PARTS, Resize
from simsched.workload.noise import Noise


class TasksSimulation(Simulation):
    decides_on_catching_up = False  # that would take the last instant's time for a gap's end

    def __init__(self, plan: TasksScenario, rules: TaskRules, engine: Engine) -> None:
        power = None
        if plan.idle_timeout < math.inf:
            power = PowerStates(plan.machine, plan.idle_timeout, plan.graph.first_release)
        super().__init__(plan, engine, power)
        graph, workers = plan.graph, plan.platform.workers
        self._plan, self._graph = plan, graph
        self._rules = rules
        ids, cores = [task.id for task in graph.tasks], sum(host.cores for host in workers)
        self.tasks = Phase[TaskAttempt]("task", ids, cores)
        speculator = Speculator(
            rules.speculation, [self.tasks], plan.resources["speed"], self.flags
        )
        self._outcome = TasksOutcome()
        self._placer, self._dispatcher = make_policy(plan, rules, engine, self.hosts, self._outcome)
        self._hosts = self._placer.hosts
        self._backups = Backups(graph, self.tasks, self._placer, speculator)
        self._observers = rules.hooks("task_finished", 3)
        queues = list(map(HostQueue, workers, self._hosts.capacity.T.tolist()))
        self._queues = HostQueues(self, self.tasks, queues, self._on_done, self._on_time_limit)
        self._staging = DataStaging(self, plan, self._queues, self._hosts, self._dispatcher)
        self._noise = Noise(plan.options.noise, plan.options.seed, plan.size)
        self._missing = list(map(len, graph.predecessors))
        self._ready_at = self._placer.tasks.ready_at
        self._dropped: dict[int, float] = {}
        self._resized: set[int] = set()  # the hosts whose capacity has changed in this instant
        self._heartbeats = Heartbeats(self, plan, self.tasks, self._queues, self._backups)
        self._wake_up = Alarm(self.timers)

        for task, missing in enumerate(self._missing):
            if not missing:
                self._release(task)
        for resize in plan.resizes:
            self.timers.set(resize.time, partial(self._on_resize, resize))

    def run(self) -> None:
        for _ in self.instants():
            self.decide()

    def is_finished(self) -> bool:
        return self.done == self._plan.size

    def outcome(self) -> TasksOutcome:
        note_if_too_brief(self._rules.speculation, [self.tasks])
        self._outcome.attempts = list(rows_of(self._graph, self.tasks, self._dropped))
        return self._outcome

    def decide(self) -> None:
        self._hosts.now = self.now
        if self.hosts.power:
            self.hosts.finish_transitions()
        if self._resized:
            self._apply_capacities()
        for decision in self._dispatcher.dispatch():
            self._outcome.turns.append(decision.task)
            if isinstance(decision, Drop):
                self._dropped[decision.task] = self._ready_at[decision.task]
                self._give_up(decision.task)
            else:
                self._assign(decision)
        self._wake_up.set(self._placer.wake_at)
        is_a_heartbeat = self._rules.speculation is not None and self._heartbeats.take_due()
        if is_a_heartbeat:
            busy = [host for host, queue in enumerate(self._queues.of_host) if queue.running]
            for backup in self._backups.choose(self.now, busy):
                self._assign(backup)
        if self.hosts.power:
            self.hosts.shut_down_idle_hosts()
        self._staging.advance()
        self._queues.advance()
        if self._rules.speculation:
            # A task that the score has turned down is offered again at every step.
            is_calm = not (self.commands or self._dispatcher.declined)
            self._heartbeats.plan_next(may_skip=is_a_heartbeat and is_calm)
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

    def _assign(self, assignment: Assignment) -> None:
        task = assignment.task
        luck = self._noise.factor(task, self.tasks.next_number(task))
        attempt = TaskAttempt(
            task,
            assignment.host,
            self.now,
            assignment.implementation.flops * luck,
            assignment=assignment,
            engine=self.engine,
            ready=float(self._ready_at[task]),
            inputs_arrived=self.now,
        )
        self.tasks.assign(attempt)
        self._queues.enqueue(attempt)
        if assignment.boot_wait:
            attempt.missing += 1
            self.timers.set(self.now + assignment.boot_wait, partial(self._on_booted, attempt))
        else:
            self._staging.provide(attempt)

    def _on_booted(self, attempt: TaskAttempt) -> None:
        if attempt.state is State.STARTING:
            self._queues.receive(attempt, 0)
            self._staging.provide(attempt)

    def _on_done(self, attempt: TaskAttempt) -> None:
        for rival in self.tasks.complete(attempt, attempt.finish):
            self._stop(rival, "cancelled")
        size, master = self._plan.options.dispatch_bytes, self._plan.platform.master
        host = self._plan.platform.workers[attempt.worker]
        if size is None or host is master:
            self._on_report(attempt)
        else:
            self.give(Transfer(master, [(host, size)]), lambda time: self._on_report(attempt))

    def _on_report(self, attempt: TaskAttempt) -> None:
        self._hosts.withdraw(attempt.assignment, self.now)
        self._hosts.ran_on[attempt.task] = attempt.worker
        self.count_one_done()
        for observe in self._observers:
            task = self._placer.tasks.one(attempt.task, attempt.assignment.implementation)
            observe(task, attempt.worker, attempt.finish - attempt.start)
        successors = [successor for successor, _ in self._graph.successors[attempt.task]]
        held = [task for task in successors if self.tasks.states[task] is State.HELD]
        self._staging.send_ahead(attempt.task, held)
        for successor in successors:
            self._missing[successor] -= 1
            if not self._missing[successor]:
                self._release(successor)

    # What cuts an attempt short.

    def _stop(self, attempt: TaskAttempt, ending: str) -> bool:
        """True if its task is left with no attempt."""
        self._queues.remove(attempt, self.now)
        self._staging.abandon(attempt)
        self._hosts.withdraw(attempt.assignment, self.now)
        return self.tasks.end(attempt, ending)

    def _take_back(self, attempt: TaskAttempt, ending: str) -> None:
        if self._stop(attempt, ending):
            self._dispatcher.add(attempt.task)

    def _on_time_limit(self, attempt: TaskAttempt) -> None:
        """Unless a backup runs on, the task fails."""
        if self._stop(attempt, "killed"):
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
                    self._take_back(attempt, "failed")
                for attempt in list(queue.waiting):
                    self._take_back(attempt, "cancelled")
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
        resources = self._plan.resources
        return Matcher(resources, largest_capacity(resources, self._plan.resizes))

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
                if not all(map(le, attempt.assignment.need, queue.capacity)):
                    self._take_back(attempt, "cancelled")
        self._resized.clear()

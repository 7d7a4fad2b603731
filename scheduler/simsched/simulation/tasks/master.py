"""The master of a run of tasks: it follows the graph, and hands out what becomes ready."""

import math
from collections import deque
from heapq import heapify, heappop, heappush
from operator import le

from simsched.common.errors import SimulationError, listing
from simsched.platform.outages import Outages, refuse_endless_retries
from simsched.policy.tasks.roster import Assignment
from simsched.simulation.tasks.backups import Backups
from simsched.simulation.tasks.crew import Crew, Delivery, TaskRun
from simsched.simulation.tasks.plan import TasksOutcome, TasksPlan
from simsched.simulation.tasks.setup import make_policy
from simsched.simulation.tasks.supply import Supply
from simsched.simulation.world import World
from simsched.workload.noise import Noise

_NEVER_RAN = (0, -1, *[math.nan] * 3, "failed", 0, 0, 0, 0, *[math.nan] * 3, 0, False)


class TasksMaster:
    def __init__(self, world: World, plan: TasksPlan) -> None:
        graph, options = plan.graph, plan.options
        self._world, self._plan, self._graph = world, plan, graph
        self._outcome = TasksOutcome(flags=plan.speculator.flags)
        self._roster, self._dispatcher = make_policy(world, plan, self._outcome)
        punctual = (
            options.dispatch_bytes is None
            and not any(host.speed_profile for host in world.platform.workers)
            and not any(task.input_bytes or any(task.after.values()) for task in graph.tasks)
        )
        capacities, awaited = self._roster.capacity.T.tolist(), list(map(bool, graph.successors))
        self._crew = Crew(world, capacities, awaited, punctual=punctual)
        self._supply = Supply(plan, self._crew, self._roster, self._dispatcher)
        self._speculator = plan.speculator if plan.speculator.is_active else None
        ways = (way for task in graph.tasks for way in task.implementations)
        has_walltimes = any(way.requires.walltime < math.inf for way in ways)
        self._may_look_away = punctual and not (self._speculator or has_walltimes)
        self._backups = Backups(plan, self._crew, self._roster)
        self._noise = Noise(options.noise, options.seed, len(graph.tasks))
        self._missing = list(map(len, graph.predecessors))
        self._releases = [(t.release, n) for n, t in enumerate(graph.tasks) if not self._missing[n]]
        heapify(self._releases)
        self._resizes = deque(plan.resizes)
        self._outages = Outages(world.platform, options, graph.origin)
        self._ready_at = [math.nan] * len(graph.tasks)
        self._attempts = [0] * len(graph.tasks)
        self._live: dict[int, list[TaskRun]] = {}
        self._failed: set[int] = set()
        self._done = 0

    def run(self) -> TasksOutcome:
        crew, releases, done = self._crew, self._releases, self._world.parent.done
        while self._done + len(self._failed) < len(self._graph.tasks):
            date = self._next_date()
            looks_away = self._may_look_away and not self._dispatcher.holds_tasks
            crew.unwatched_until = date if looks_away else -math.inf
            reports = crew.inbox.collect(date)
            if crew.unreported:
                self._catch_up()
            due_by = crew.inbox.due_by
            # An instant's time is the exact time of its last event, never SimGrid's rounded clock.
            now = date if crew.now < date <= due_by else crew.now
            for report in reports:
                now = report.finish if report.finish > now else now
            crew.now = self._roster.now = now
            for report in reports:
                self._take(report)
            if date <= due_by:
                self._enforce_walltimes(due_by)
                self._change_capacity(due_by)
            while releases and releases[0][0] <= due_by:
                self._make_ready(heappop(releases)[1])
            for assignment in self._dispatcher.dispatch():
                self._begin(assignment)
            for assignment in self._backups.due(due_by) if self._speculator else ():
                self._begin(assignment).is_backup = True
            crew.advance()
            done[0] = self._done
        self._outcome.outages = self._outages.history()
        return self._outcome

    def _next_date(self) -> float:
        date = self._crew.deadlines.next_date()
        if self._speculator:
            date = min(date, self._backups.next_heartbeat())
        for events in (self._releases, self._resizes):
            if events and events[0][0] < date:
                date = events[0][0]
        if date == math.inf and not self._crew.busy and not self._outages.some_will_return():
            names = listing(self._graph.tasks[task].id for task in self._dispatcher.waiting())
            raise SimulationError(
                f"the work can never finish: from time {self._crew.now:.15g}, "
                f"no host is left that can run {names}"
            )
        return min(date, self._outages.next_date)

    def _make_ready(self, task: int) -> None:
        self._crew.now = self._roster.now = max(self._crew.now, self._graph.tasks[task].release)
        self._ready_at[task] = self._crew.now
        self._dispatcher.add(task)

    def _begin(self, given: Assignment) -> TaskRun:
        task = given.task
        self._attempts[task] += 1
        flops = given.implementation.flops * self._noise.factor(task, self._attempts[task])
        run = TaskRun(self._crew, given, self._attempts[task], flops)
        self._live.setdefault(task, []).append(run)
        if self._speculator:
            self._speculator.begin("task", task, self._graph.tasks[task].id, run)
        self._crew.enqueue(run)
        self._supply.provide(run)
        return run

    def _catch_up(self) -> None:
        for run in self._crew.unreported:
            self._close(run, "done")
            self._complete(run.given)
        self._crew.unreported.clear()

    def _take(self, report: TaskRun | Delivery) -> None:
        crew = self._crew
        if report.stopped:  # earlier in this instant
            return
        if isinstance(report, Delivery):
            crew.busy -= 1
            report.then()
            return
        crew.vacate(report)
        size, master = self._plan.options.dispatch_bytes, self._world.platform.master
        host = crew.hosts[report.given.host]
        self._close(report, "done")
        while others := self._live.get(report.given.task):
            self._stop(others[0], "cancelled")
        if size is None or host is master:
            self._complete(report.given)
        else:
            crew.deliver([(host, size)], master, lambda: self._complete(report.given))

    def _complete(self, given: Assignment) -> None:
        """The master has the report."""
        self._roster.withdraw(given)
        self._roster.ran_on[given.task] = given.host
        self._done += 1
        for successor, size in self._graph.successors[given.task]:
            if size and successor not in self._failed:
                self._supply.send_ahead(successor, given.host, size)
            self._missing[successor] -= 1
            if not self._missing[successor]:
                heappush(self._releases, (self._graph.tasks[successor].release, successor))

    def _stop(self, run: TaskRun, state: str) -> None:
        self._crew.stop(run)
        self._roster.withdraw(run.given)
        self._close(run, state)

    def _close(self, run: TaskRun, state: str) -> None:
        given = run.given
        runs = self._live[given.task]
        runs.remove(run)
        if not runs:
            del self._live[given.task]
        if self._speculator:
            self._speculator.end("task", run, run.finish if state == "done" else None)
        arrived = math.nan if run.missing else run.inputs_arrived
        what = (given.task, run.number, given.host, given.time, run.start, run.finish, state)
        more = (self._ready_at[given.task], arrived, run.flops, run.bytes_fetched, run.is_backup)
        self._outcome.attempts.append(what + given.need + more)

    def _enforce_walltimes(self, due_by: float) -> None:
        for _, run in self._crew.deadlines.take(due_by):
            self._stop(run, "killed")
            self._backups.out_of_time.add(run.given.task)
            if run.given.task not in self._live:
                self._fail(run.given.task)

    def _fail(self, task: int) -> None:
        """It fails, and so does everything after it."""
        self._failed.add(task)
        doomed = [task]
        while doomed:
            for successor, _ in self._graph.successors[doomed.pop()]:
                if successor not in self._failed:
                    self._failed.add(successor)
                    self._dispatcher.drop(successor)
                    self._outcome.attempts.append((successor, *_NEVER_RAN))
                    doomed.append(successor)

    def _change_capacity(self, due_by: float) -> None:
        """Apply resizes and outages. What a host can no longer run goes back to the master."""
        stations, changed = self._crew.stations, set()
        while self._resizes and self._resizes[0].time <= due_by:
            resize = self._resizes.popleft()
            stations[resize.host].capacity[resize.resource] = resize.capacity
            changed.add(resize.host)
        for host, up in self._outages.take(due_by):
            changed.add(host)
            for run in () if up else [*stations[host].running, *stations[host].queue]:
                if run in stations[host].running:
                    refuse_endless_retries(
                        f"task {self._graph.tasks[run.given.task].id}", run.number
                    )
                self._take_back(run, "failed" if run in stations[host].running else "cancelled")
        for host in sorted(changed):
            capacity = stations[host].capacity
            self._roster.resize(
                host, [0] * len(capacity) if host in self._outages.down else capacity
            )
            self._crew.stirred.add(host)
            for run in list(stations[host].queue):
                if not all(map(le, run.given.need, capacity)):
                    self._take_back(run, "cancelled")

    def _take_back(self, run: TaskRun, state: str) -> None:
        self._stop(run, state)
        if run.given.task not in self._live:
            self._dispatcher.add(run.given.task)

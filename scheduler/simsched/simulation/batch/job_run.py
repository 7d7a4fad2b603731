"""What a worker does with a job."""

import math
from collections import defaultdict
from collections.abc import Sequence
from heapq import heappush
from itertools import count
from typing import Any, NamedTuple

from simsched.common.bounds import INSTANT, MAX_SECONDS
from simsched.common.processors import from_bits, runs_of
from simsched.platform.model import Host
from simsched.policy.batch.interface import Running
from simsched.simulation.attempt import Attempt, Stopped
from simsched.simulation.batch.plan import BatchPlan
from simsched.simulation.workers import Inbox
from simsched.simulation.world import World
from simsched.workload.batch.profiles import Delay, JobProfile

LOST = "COMPLETED_KILLED"


class Site:
    """What the master and all job runs share."""

    def __init__(self, world: World, plan: BatchPlan) -> None:
        self.world = world
        self.plan = plan
        self.job_count = len(plan.trace.jobs)
        self.records = [*plan.trace.jobs, *(record for record, _ in plan.stages)]
        self.deadlines: list[tuple[float, int, JobRun | None]] = [(math.inf, 0, None)]  # a heap
        self._sequence = count()
        hosts = plan.machine.hosts
        self.host_of: list[Host] = [hosts[index] for index in plan.machine.host_of.tolist()]
        self.steady = steady = not any(host.speed_profile or host.slowdown != 1 for host in hosts)
        self.alike = steady and len({host.speed for host in hosts}) == 1
        punctual = steady and plan.options.dispatch_bytes is None and not plan.trace.jobs[0].profile
        self.inbox: Inbox[JobRun] = Inbox(world, punctual=punctual)

    def watch(self, run: "JobRun", deadline: float) -> None:
        if deadline < math.inf:
            heappush(self.deadlines, (deadline, next(self._sequence), run))


class _Part(NamedTuple):
    """An exec that stands for all of a job's hosts that cannot differ."""

    host: Host
    members: list[int]
    nominal_seconds: float
    execution: Any


class JobRun(Attempt):
    finish: float | None = None
    state = "COMPLETED_SUCCESSFULLY"
    parts: Sequence[_Part] = ()  # those that have not ended, where hosts may lag
    paces: Sequence[tuple[int, float]] = ()  # each host's rate over its nominal speed

    def __init__(self, site: Site, running: Running) -> None:
        self.world = site.world
        self.site = site
        self.job = running.job
        self.is_stage = running.job.index >= site.job_count  # of a reservation
        self.start = running.start
        self.bits = running.processors.bits
        self.runs = runs_of(self.bits)
        self.first_host = site.host_of[self.runs[0][0]]

    def kill(self, time: float, state: str) -> None:
        self.finish, self.state = time, state
        for part in self.parts if state != LOST else ():
            self._note_pace(part, 1 - part.execution.remaining_ratio)
        self.stop()

    def perform(self) -> "JobRun | None":
        """None if the master stopped it, and so needs no report."""
        plan = self.site.plan
        record = self.site.records[self.job.index]
        penalty = plan.penalty(from_bits(self.bits)) if plan.penalty and not self.is_stage else 1
        run_time = record.run_time * penalty
        try:
            if record.profile:
                self._follow(record.profile, penalty)
            elif self.site.alike:
                self._compute_on(self.first_host, run_time)
            else:
                self._compute_on_unlike_hosts(run_time)
        except Stopped:
            return None
        return self

    def perform_over_network(self) -> "JobRun | None":
        try:
            return self._order_work_and_report()
        except Stopped:
            return None

    def _order_work_and_report(self) -> "JobRun":
        site, world = self.site, self.world
        master, size = world.platform.master, site.plan.options.dispatch_bytes or 0
        if master is not self.first_host:
            self.transfer(master, self.first_host, size)
            self.start = max(self.start, world.now())
        site.watch(self, self.start + self.job.estimate)
        site.inbox.post()
        self.perform()
        if self.state == LOST:
            raise Stopped
        self.stopped = False  # a job killed at its estimate is reported too
        if master is not self.first_host:
            self.transfer(self.first_host, master, size)
        return self

    def _follow(self, profile: JobProfile, penalty: float) -> None:
        if not profile.is_parallel:
            nominal = self.start + profile.seconds * penalty
            self.sleep(nominal - self.world.now())
        else:
            nominal = math.nan
            hosts = [self.site.host_of[number] for number in from_bits(self.bits)]
            for step in profile.steps():
                if isinstance(step, Delay):
                    self.sleep(step.seconds * penalty)
                else:
                    flops, traffic = ([x * penalty for x in xs] for xs in step.amounts(len(hosts)))
                    flops = [x * host.slowdown for x, host in zip(flops, hosts, strict=True)]
                    self.parallel_task(hosts, flops, traffic)
        self.finish = max(self.start, self.exact_time(nominal))
        if profile.fails:
            self.state = "COMPLETED_FAILED"

    def _compute_on(self, host: Host, run_time: float) -> None:
        nominal = self.start + run_time * (self.site.plan.reference_speed / host.speed)
        self.site.inbox.expect(nominal)
        self.finish = self.compute_until(host, nominal)

    def _compute_on_unlike_hosts(self, run_time: float) -> None:
        """One exec on the slowest sound host, and one on each kind of host that may lag."""
        machine, reference = self.site.plan.machine, self.site.plan.reference_speed
        sound, kinds = [], defaultdict(list)
        for index in machine.hosts_in(self.bits):
            host = machine.hosts[index]
            if profile := host.speed_profile:
                kind = index if profile.random_text else (host.speed, host.slowdown, id(profile))
                kinds[kind].append(index)
            elif host.slowdown != 1:
                kinds[host.speed, host.slowdown, 0].append(index)
            else:
                sound.append(index)
        slowest = sorted(sound, key=lambda index: machine.hosts[index].speed)[:1]
        if not kinds:
            self._compute_on(machine.hosts[slowest[0]], run_time)
            return

        parts, late = [], self.world.now() - self.start
        for members in filter(None, [*kinds.values(), slowest]):
            host = machine.hosts[members[0]]
            nominal = run_time * (reference / host.speed)
            flops = max(0, (nominal * host.slowdown - late) * host.speed)
            parts.append(_Part(host, members, nominal, self.new_exec(host, flops)))
        self.parts = parts
        for position in self.as_they_end([part.execution for part in parts]):
            self.parts = [part for part in self.parts if part is not parts[position]]
            self._note_pace(parts[position], 1)
            if self.world.now() - self.start > MAX_SECONDS:
                self.world.refuse_if_stalled([parts[position].host], f"job {self.job.id}")
        longest = max(part.nominal_seconds * part.host.slowdown for part in parts)
        self.finish = self.exact_time(self.start + longest)

    def _note_pace(self, part: _Part, share_done: float) -> None:
        if (elapsed := self.world.now() - self.start) > 1000 * INSTANT:
            pace = share_done * part.nominal_seconds / elapsed
            self.paces = [*self.paces, *((host, pace) for host in part.members)]

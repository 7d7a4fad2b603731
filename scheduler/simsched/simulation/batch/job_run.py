"""What a worker does with a job."""

import math
from heapq import heappush
from itertools import count

from simsched.common.bounds import MAX_SECONDS
from simsched.common.processors import from_bits, runs_of
from simsched.platform.model import Host
from simsched.policy.batch.interface import Running
from simsched.simulation.attempt import Attempt, Stopped
from simsched.simulation.batch.plan import BatchPlan
from simsched.simulation.workers import Inbox
from simsched.simulation.world import World
from simsched.workload.batch.profiles import Delay, JobProfile


class Site:
    """What the master and all job runs share."""

    def __init__(self, world: World, plan: BatchPlan) -> None:
        self.world = world
        self.plan = plan
        self.deadlines: list[tuple[float, int, JobRun]] = []  # a heap
        self._sequence = count()
        hosts = plan.machine.hosts
        self.host_of: list[Host] = [hosts[index] for index in plan.machine.host_of.tolist()]
        steady = not any(host.speed_profile for host in hosts)
        self.alike = steady and len({host.speed for host in hosts}) == 1
        punctual = steady and plan.options.dispatch_bytes is None and not plan.trace.jobs[0].profile
        self.inbox: Inbox[JobRun] = Inbox(world, punctual=punctual)

    def watch(self, run: "JobRun", deadline: float) -> None:
        if deadline < math.inf:
            heappush(self.deadlines, (deadline, next(self._sequence), run))


class JobRun(Attempt):
    finish: float | None = None
    state = "COMPLETED_SUCCESSFULLY"
    computing: tuple[Host, ...] = ()  # the hosts with a speed profile whose exec has not ended

    def __init__(self, site: Site, running: Running) -> None:
        self.world = site.world
        self.site = site
        self.job = running.job
        self.start = running.start
        self.bits = running.processors.bits
        self.runs = runs_of(self.bits)
        self.first_host = site.host_of[self.runs[0][0]]

    def kill(self, time: float, state: str) -> None:
        self.finish, self.state = time, state
        self.stop()

    def perform(self) -> "JobRun | None":
        """None if the master stopped it, and so needs no report."""
        plan = self.site.plan
        record = plan.trace.jobs[self.job.index]
        penalty = plan.penalty(from_bits(self.bits)) if plan.penalty else 1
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

    def perform_over_network(self) -> "JobRun":
        site, world = self.site, self.world
        master, size = world.platform.master, site.plan.options.dispatch_bytes or 0
        if master is not self.first_host:
            self.transfer(master, self.first_host, size)
            self.start = max(self.start, world.now())
        site.watch(self, self.start + self.job.estimate)
        site.inbox.post()
        self.perform()
        self.stopped = False  # a killed job is reported too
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
                    self.parallel_task(hosts, flops, traffic)
        self.finish = max(self.start, self.exact_time(nominal))
        if profile.fails:
            self.state = "COMPLETED_FAILED"

    def _compute_on(self, host: Host, run_time: float) -> None:
        nominal = self.start + run_time * (self.site.plan.reference_speed / host.speed)
        self.site.inbox.expect(nominal)
        self.finish = self.compute_until(host, nominal)

    def _compute_on_unlike_hosts(self, run_time: float) -> None:
        """One exec on the slowest steady host, and one on each kind of host whose speed changes."""
        machine, reference = self.site.plan.machine, self.site.plan.reference_speed
        hosts = [machine.hosts[index] for index in machine.hosts_in(self.bits)]
        steady = [host for host in hosts if not host.speed_profile]
        slowest = sorted(steady, key=lambda host: host.speed)[:1]
        if len(steady) == len(hosts):
            self._compute_on(slowest[0], run_time)
            return
        kinds = {
            host if profile.random_text else (host.speed, id(profile)): host
            for host in hosts
            if (profile := host.speed_profile)
        }
        self.computing = chosen = (*kinds.values(), *slowest)
        late = self.world.now() - self.start
        flops = [max(0, run_time * reference - late * host.speed) for host in chosen]
        for position in self.as_they_end(list(map(self.new_exec, chosen, flops))):
            if self.world.now() - self.start > MAX_SECONDS:
                self.world.refuse_if_stalled(chosen[position], f"job {self.job.id}")
            self.computing = tuple(h for h in self.computing if h is not chosen[position])
        self.finish = self.exact_time(
            self.start + run_time * (reference / min(h.speed for h in chosen))
        )

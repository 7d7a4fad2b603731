"""What a worker does with a job."""

import math
from heapq import heappush
from itertools import count

from simsched.common.bounds import INSTANT, MAX_SECONDS
from simsched.common.processors import runs_of
from simsched.platform.model import Host
from simsched.policy.batch.interface import Running
from simsched.simulation.attempt import Attempt, Stopped
from simsched.simulation.batch.plan import BatchPlan
from simsched.simulation.workers import Inbox
from simsched.simulation.world import World


class Site:
    """What the master and all job runs share."""

    def __init__(self, world: World, plan: BatchPlan) -> None:
        self.world = world
        self.plan = plan
        self.inbox: Inbox[JobRun] = Inbox(world)
        self.deadlines: list[tuple[float, int, JobRun]] = []  # a heap
        self._sequence = count()
        hosts = plan.machine.hosts
        self.steady = not any(host.speed_profile for host in hosts)
        self.alike = self.steady and len({host.speed for host in hosts}) == 1

    def watch(self, run: "JobRun", deadline: float) -> None:
        if deadline < math.inf:
            heappush(self.deadlines, (deadline, next(self._sequence), run))


class JobRun(Attempt):
    def __init__(self, site: Site, running: Running) -> None:
        super().__init__(site.world)
        self.site = site
        self.job = running.job
        self.bits = running.processors.bits
        self.runs = runs_of(self.bits)
        machine = site.plan.machine
        self.first_host = machine.hosts[machine.host_of[self.runs[0][0]]]
        self.start = running.start
        self.finish: float | None = None
        self.computing: list[Host] = []  # the hosts whose exec has not ended
        self.state = "COMPLETED_SUCCESSFULLY"

    def kill(self, time: float, state: str) -> None:
        self.finish, self.state = time, state
        self.stop()

    def perform(self) -> None:
        try:
            self._execute()
        except Stopped:
            return  # the master knows
        self.site.inbox.post(self)

    def perform_over_network(self) -> None:
        site, world = self.site, self.world
        master, size = world.platform.master, site.plan.options.dispatch_bytes or 0
        if master is not self.first_host:
            self.transfer(master, self.first_host, size)
            self.start = max(self.start, world.now())
        site.watch(self, self.start + self.job.estimate)
        site.inbox.ring()
        try:
            self._execute()
        except Stopped:
            self.stopped = False  # a killed job is reported too
        if master is not self.first_host:
            self.transfer(self.first_host, master, size)
        site.inbox.post(self)

    def _execute(self) -> None:
        plan, now = self.site.plan, self.world.now
        run_time = plan.jobs[self.job.index].run_time
        hosts = self._hosts_that_matter()
        # Work is measured from the exact start, so the rounding of SimGrid's clock cannot add up.
        late = now() - self.start
        executions = [
            self.start_exec(host, max(0, run_time * plan.reference_speed - late * host.speed))
            for host in hosts
        ]
        self.computing = list(hosts)
        if len(executions) == 1:
            self.wait(executions[0])
        else:
            for position in self.as_they_end(executions):
                self.computing.remove(hosts[position])
        measured = now() - self.start
        if measured > MAX_SECONDS:
            for host in hosts:
                self.world.refuse_if_stalled(host, f"job {self.job.id}")
        nominal = run_time * (plan.reference_speed / min(host.speed for host in hosts))
        self.finish = self.start + (
            nominal if abs(measured - nominal) < INSTANT else round(measured, 9)
        )

    def _hosts_that_matter(self) -> list[Host]:
        """The slowest steady host, and one of each kind whose speed changes."""
        if self.site.alike:
            return [self.first_host]
        machine = self.site.plan.machine
        hosts = [machine.hosts[index] for index in machine.hosts_in(self.bits)]
        steady = [host for host in hosts if not host.speed_profile]
        kinds = {
            host if profile.random_text else (host.speed, id(profile)): host
            for host in hosts
            if (profile := host.speed_profile)
        }
        return [*kinds.values(), *sorted(steady, key=lambda host: host.speed)[:1]]

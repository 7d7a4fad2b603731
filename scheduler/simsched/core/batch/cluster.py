"""The state of the cluster: which jobs wait, which run, and what is free."""

import itertools
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from simsched.base.instants import SHORTEST_SPAN
from simsched.base.processors import NO_PROCESSORS, ProcessorSet, put_back, take_out, union
from simsched.core.batch.allocator import Allocation, Allocator
from simsched.core.batch.availability import AvailabilityProfile, Booking
from simsched.core.batch.loads import Load
from simsched.core.batch.queue import Queue
from simsched.interface.batch import Job, Running


class RunningJob(msgspec.Struct, gc=False):
    running: Running  # what a policy sees of it
    allocation: Allocation
    rank: int  # its place in the order of starts


class Cluster:
    def __init__(
        self, allocator: Allocator, queue: Queue, backfill_queue: Queue, reserved: Sequence[Booking]
    ) -> None:
        """The two queues hold the same jobs in two orders, and are usually one object."""
        self.allocator = allocator
        self.queue, self.backfill_queue = queue, backfill_queue
        self._queues = dict.fromkeys([queue, backfill_queue])
        self.now = 0.0
        self.free = allocator.machine.everything  # up, and with no job; a stage may have them
        self.running: dict[Job, RunningJob] = {}
        self.by_end: list[tuple[float, int, Running]] = []  # by estimated end, and then by rank
        self._shutting_down = NO_PROCESSORS
        self._load = allocator.idle_load.copy()
        self._ranks = itertools.count()
        self.reserved = reserved
        self._protected = 0  # bookings that the policy has asked starts to leave alone
        self._profile: AvailabilityProfile | None = None  # kept up to date from its first use

    def enqueue(self, job: Job) -> None:
        for queue in self._queues:
            queue.add(job)

    def dequeue(self, job: Job) -> None:
        for queue in self._queues:
            queue.remove(job)

    def set_down(self, down: ProcessorSet) -> None:
        """These are now the processors of the hosts that have failed."""
        self.allocator.down = down
        if power := self.allocator.power:
            power.set_down(down, self.now)
            self._shutting_down, self._profile = power.shutting_down, None
        busy = union(each.allocation.processors for each in self.running.values())
        self.free = self.allocator.machine.everything - down - busy - self._shutting_down

    def follow_shutdowns(self) -> bool:
        """Hosts are not free while they shut down. True if some have begun or ended that."""
        assert self.allocator.power
        before, self._shutting_down = self._shutting_down, self.allocator.power.shutting_down
        if before == self._shutting_down:
            return False
        self.free = (self.free | before) - self._shutting_down
        self._profile = None
        return True

    def shutdowns(self) -> list[tuple[float, ProcessorSet]]:
        return self.allocator.power.shutdowns() if self.allocator.power else []

    def choose(
        self, job: Job, among: ProcessorSet | None = None, queue: str | None = None
    ) -> Allocation | None:
        """Where the job could start now."""
        if job.size > len(self.free):
            return None
        if self.reserved or self.is_protecting:
            booking = self.profile().fit_now(job, among, queue)
            return booking.allocation if booking else None
        free = self.free if among is None else self.free & among
        return self.allocator.choose(job, free, self._load, queue)

    def admit(self, job: Job, processors: ProcessorSet, queue: str | None) -> Allocation | None:
        """The job's allocation, if it could start now on these very processors."""
        free, load = self._room_for(job, processors)
        return self.allocator.admit(job, processors, queue, load) if processors <= free else None

    def start(self, job: Job, allocation: Allocation) -> RunningJob:
        self.dequeue(job)
        self.free = take_out(self.free, allocation.processors)
        if demand := allocation.demand:
            self._load[demand.counters] += demand.amounts
        start = self.now
        if power := self.allocator.power:
            start += power.allocate(allocation.processors, self.now)
        if profile := self._profile:
            profile.advance(self.now)
            profile.book(job, Booking(self.now, start + profile.duration(job), allocation))
        running = Running(job, start, start + job.estimate, allocation.processors)
        self.running[job] = started = RunningJob(running, allocation, next(self._ranks))
        insort(self.by_end, (running.estimated_end, started.rank, running))
        return started

    def release(self, job: Job) -> Running:
        ended = self.running.pop(job)
        del self.by_end[bisect_left(self.by_end, (ended.running.estimated_end, ended.rank))]
        processors, down = ended.allocation.processors, self.allocator.down
        self.free = put_back(self.free, processors - down if down else processors)
        if demand := ended.allocation.demand:
            self._load[demand.counters] -= demand.amounts
        if power := self.allocator.power:
            power.release(processors, self.now)
        if profile := self._profile:
            profile.advance(self.now)
            profile.cancel(job)
        return ended.running

    def rank(self, job: Job) -> int:
        return self.running[job].rank

    def extend(self, job: Job, end: float) -> None:
        """The job has reached its estimated end, and is now expected to run until this one."""
        late = self.running[job]
        del self.by_end[bisect_left(self.by_end, (late.running.estimated_end, late.rank))]
        late.running = msgspec.structs.replace(late.running, estimated_end=end)
        insort(self.by_end, (end, late.rank, late.running))
        self._profile = None

    def profile(self) -> AvailabilityProfile:
        """What the running jobs, the reservations and the protected bookings leave."""
        some_job_is_overdue = self.by_end and self.by_end[0][0] <= self.now + SHORTEST_SPAN
        if self._profile is None or (some_job_is_overdue and not self._protected):
            self._profile = self.new_profile()
        self._profile.advance(self.now)
        return self._profile

    def new_profile(self) -> AvailabilityProfile:
        """Each running job is booked in it until its estimated end, or for a moment if overdue."""
        profile = AvailabilityProfile(self.allocator, self.now)
        for estimated_end, _, running in self.by_end:
            end = max(estimated_end + self.allocator.pad, self.now + SHORTEST_SPAN)
            profile.book(running.job, Booking(self.now, end, self.running[running.job].allocation))
        for end, hosts in self.shutdowns():
            profile.book(hosts, Booking(self.now, end, Allocation(hosts)))
        for booking in self.reserved:
            profile.book(booking.allocation, booking)
        return profile

    @contextmanager
    def protecting(self, booking: Booking) -> Iterator[None]:
        profile = self.profile()
        profile.book(booking.allocation, booking)
        self._protected += 1
        try:
            yield
        finally:
            self._protected -= 1
            profile.cancel(booking.allocation)

    @property
    def is_protecting(self) -> bool:
        return self._protected > 0

    def _room_for(self, job: Job, processors: ProcessorSet) -> tuple[ProcessorSet, Load]:
        """What is free, and the load, for as long as the job would hold these processors."""
        if not (self.reserved or self._protected):
            return self.free, self._load
        profile = self.profile()
        start = self.now + self.allocator.boot_wait(processors, self.now)
        return profile.room_for(job, self.now, start + profile.duration(job))

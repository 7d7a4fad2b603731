"""The state of the cluster."""

import itertools
import math
from bisect import bisect_left, insort
from collections.abc import Sequence
from functools import reduce
from operator import or_

import msgspec

from simsched.common.processors import ProcessorSet, Run, from_bits, runs_of
from simsched.policy.batch.allocator import Allocation, Allocator
from simsched.policy.batch.availability import SHORTEST_HOLD, Availability, Hold
from simsched.policy.batch.interface import Job, Running
from simsched.policy.batch.loads import Load


class Tenant(msgspec.Struct, gc=False):
    running: Running
    allocation: Allocation
    runs: list[Run]
    rank: int  # its place in the order of starts


class Granted(msgspec.Struct, frozen=True, gc=False):
    """A built-in policy's Start. The allocator made it, so it needs no second check."""

    job: Job
    allocation: Allocation


class Cluster:
    def __init__(self, allocator: Allocator, reserved: Sequence[Hold] = ()) -> None:
        self.allocator = allocator
        self.reserved = reserved
        self.now = 0.0
        self.waiting: dict[Job, None] = {}
        self.waiting_sizes = [allocator.machine.size]  # sorted; the last is a guard
        self.tenants: dict[Job, Tenant] = {}
        self.ends: list[tuple[float, int, int]] = []  # (estimated end, rank, size), sorted
        self.free = allocator.machine.everything
        self.free_count = allocator.machine.size
        self.releases = 0
        self._load = allocator.idle_load.copy()
        self._ranks = itertools.count()
        self._outlook: Availability | None = None  # kept up to date from its first use
        self._held: dict[Job, Hold] = {}

    def choose(self, job: Job, among: int = -1) -> Allocation | None:
        if job.size > self.free_count:
            return None
        if self.reserved:
            hold = self.outlook().fit_now(job, among)
            return hold.allocation if hold else None
        return self.allocator.choose(
            job, self.free if among == -1 else self.free & among, self._load
        )

    def admit(self, job: Job, bits: int, queue: str | None) -> Allocation | None:
        free: int = self.free
        load: Load = self._load
        if self.reserved:
            outlook = self.outlook()
            free, load = outlook.during(self.now, self.now + outlook.duration(job))
        return self.allocator.admit(job, bits, queue, load) if bits & free == bits else None

    def enqueue(self, job: Job) -> None:
        self.waiting[job] = None
        insort(self.waiting_sizes, job.size)

    def dequeue(self, job: Job) -> None:
        del self.waiting[job], self.waiting_sizes[bisect_left(self.waiting_sizes, job.size)]

    def start(self, job: Job, allocation: Allocation) -> Tenant:
        self.dequeue(job)
        processors, runs = self._occupy(job, allocation)
        end, rank = self.now + job.estimate, next(self._ranks)
        running = Running(job, self.now, end, processors)
        tenant = self.tenants[job] = Tenant(running, allocation, runs, rank)
        insort(self.ends, (end, rank, job.size))
        self.free_count -= job.size
        return tenant

    def release(self, job: Job) -> Running:
        tenant = self.tenants.pop(job)
        self.releases += 1
        del self.ends[bisect_left(self.ends, (tenant.running.estimated_end, tenant.rank))]
        self.free_count += job.size
        self._vacate(tenant)
        return tenant.running

    def _occupy(self, job: Job, allocation: Allocation) -> tuple[ProcessorSet, list[Run]]:
        self.free ^= allocation.bits
        if demand := allocation.demand:
            self._load[demand.counters] += demand.amounts
        if outlook := self._outlook:
            outlook.advance(now := self.now)
            self._held[job] = outlook.add(Hold(now, now + outlook.duration(job), allocation))
        return from_bits(allocation.bits), runs_of(allocation.bits)

    def _vacate(self, tenant: Tenant) -> None:
        self.free |= tenant.allocation.bits
        if self.allocator.down:
            self.set_down(self.allocator.down)
        if demand := tenant.allocation.demand:
            self._load[demand.counters] -= demand.amounts
        if outlook := self._outlook:
            outlook.advance(self.now)
            outlook.remove(self._held.pop(tenant.running.job))

    def set_down(self, bits: int) -> None:
        """These are now all the processors of hosts that have failed."""
        busy = (
            reduce(or_, (t.allocation.bits for t in self.tenants.values()), 0)
            if self.allocator.down & ~bits
            else 0
        )
        self.free = (self.free | self.allocator.down & ~busy) & ~bits
        self.free_count = self.free.bit_count()
        self.allocator.down = bits

    def extend(self, job: Job) -> None:
        tenant = self.tenants[job]
        del self.ends[bisect_left(self.ends, (tenant.running.estimated_end, tenant.rank))]
        end = tenant.running.estimated_end + job.estimate
        tenant.running = msgspec.structs.replace(tenant.running, estimated_end=end)
        insort(self.ends, (end, tenant.rank, job.size))
        self._outlook = None

    def outlook(self) -> Availability:
        """What the running jobs and the reservations leave."""
        if self._outlook is None or self.first_estimated_end <= self.now + SHORTEST_HOLD:
            self._outlook, self._held = self.new_outlook()
        self._outlook.advance(self.now)
        return self._outlook

    def new_outlook(self) -> tuple[Availability, dict[Job, Hold]]:
        """With the hold of each running job. One that is overdue is about to end."""
        pad, soon = self.allocator.pad, self.now + SHORTEST_HOLD
        held = {
            job: Hold(self.now, max(tenant.running.estimated_end + pad, soon), tenant.allocation)
            for job, tenant in self.tenants.items()
        }
        return Availability(self.allocator, self.now, [*held.values(), *self.reserved]), held

    @property
    def first_estimated_end(self) -> float:
        return self.ends[0][0] if self.ends else math.inf

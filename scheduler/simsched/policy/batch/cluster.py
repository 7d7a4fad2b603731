"""The state of the cluster, and the read-only view of it that a policy gets."""

import itertools
import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

import msgspec

from simsched.common.processors import ProcessorSet, from_bits
from simsched.platform.topology import Topology
from simsched.policy.batch.allocator import Allocation, Allocator
from simsched.policy.batch.availability import SHORTEST_HOLD, Availability, Hold, plus
from simsched.policy.batch.interface import Job, Running, Start


class Tenant(msgspec.Struct, gc=False):
    running: Running
    allocation: Allocation
    rank: int  # its place in the order of starts


class Cluster:
    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator
        self.now = 0.0
        self.waiting: dict[Job, None] = {}
        self.tenants: dict[Job, Tenant] = {}
        self.ends: list[tuple[float, int, int]] = []  # (estimated end, rank, size), sorted
        self.free = allocator.machine.everything
        self.free_count = allocator.machine.size
        self.load = allocator.idle_load
        self._ranks = itertools.count()

    def choose(self, job: Job, among: int | None = None) -> Allocation | None:
        if job.size > self.free_count:
            return None
        return self.allocator.choose(job, self.free if among is None else among, self.load)

    def admit(self, job: Job, bits: int, queue: str | None) -> Allocation | None:
        if bits & self.free != bits:
            return None
        return self.allocator.admit(job, bits, queue, self.load)

    def start(self, job: Job, allocation: Allocation) -> Tenant:
        del self.waiting[job]
        running = Running(job, self.now, self.now + job.estimate, from_bits(allocation.bits))
        tenant = self.tenants[job] = Tenant(running, allocation, next(self._ranks))
        insort(self.ends, (running.estimated_end, tenant.rank, job.size))
        self.free ^= allocation.bits
        self.free_count -= job.size
        self.load = plus(self.load, allocation.load, 1)
        return tenant

    def release(self, job: Job) -> Running:
        tenant = self.tenants.pop(job)
        self._forget_end(tenant)
        self.free |= tenant.allocation.bits
        self.free_count += job.size
        self.load = plus(self.load, tenant.allocation.load, -1)
        return tenant.running

    def extend(self, job: Job) -> None:
        tenant = self.tenants[job]
        self._forget_end(tenant)
        end = tenant.running.estimated_end + job.estimate
        tenant.running = msgspec.structs.replace(tenant.running, estimated_end=end)
        insort(self.ends, (end, tenant.rank, job.size))

    def holds(self) -> dict[Job, Hold]:
        """What the running jobs hold. One that is overdue is about to end."""
        pad, soon = self.allocator.pad, self.now + SHORTEST_HOLD
        return {
            job: Hold(self.now, max(tenant.running.estimated_end + pad, soon), tenant.allocation)
            for job, tenant in self.tenants.items()
        }

    def availability(self, holds: Iterable[Hold]) -> Availability:
        return Availability(self.allocator, self.now, holds)

    @property
    def first_estimated_end(self) -> float:
        return self.ends[0][0] if self.ends else math.inf

    def _forget_end(self, tenant: Tenant) -> None:
        del self.ends[bisect_left(self.ends, (tenant.running.estimated_end, tenant.rank))]


class View:
    """The cluster as it is now. It changes as each decision that a policy yields takes effect."""

    __slots__ = ("_cluster",)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @property
    def now(self) -> float:
        return self._cluster.now

    @property
    def queue(self) -> Sequence[Job]:
        """The waiting jobs, in arrival order."""
        return tuple(self._cluster.waiting)

    @property
    def running(self) -> Sequence[Running]:
        """The running jobs, in the order they started."""
        return tuple(tenant.running for tenant in self._cluster.tenants.values())

    @property
    def free(self) -> ProcessorSet:
        return from_bits(self._cluster.free)

    @property
    def processors(self) -> ProcessorSet:
        return from_bits(self._cluster.allocator.machine.everything)

    @property
    def topology(self) -> Topology:
        return self._cluster.allocator.topology

    def place(self, job: Job, among: ProcessorSet | None = None) -> ProcessorSet | None:
        """Where the job could start now, within the placement and every limit; or None."""
        cluster = self._cluster
        allocation = cluster.choose(job, None if among is None else among.bits & cluster.free)
        return from_bits(allocation.bits) if allocation else None


def cluster_of(view: View) -> Cluster:
    """The built-in policies read the state behind the view, which saves copying it."""
    return view._cluster


def start(job: Job, allocation: Allocation) -> Start:
    return Start(job, from_bits(allocation.bits), allocation.queue)

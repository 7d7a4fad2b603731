"""A quicker cluster, for a policy that counts processors and takes the lowest."""

from bisect import bisect_left

from simsched.common.processors import ProcessorSet, Run, RunSet
from simsched.policy.batch.allocator import Allocation, Allocator
from simsched.policy.batch.cluster import Cluster, Tenant
from simsched.policy.batch.interface import Job

_THE_LOWEST = Allocation(0)


class RangeCluster(Cluster):
    """It keeps the free processors as ranges, so a job costs the same on a machine of any width.

    It has no bit mask, so it cannot serve limits, failures, other placements or a user's policy.
    """

    def __init__(self, allocator: Allocator) -> None:
        super().__init__(allocator)
        del self.free
        size = allocator.machine.size
        self._edges = [0, size, size + 1]  # the first and stop of each range, then a guard

    def choose(self, job: Job, among: int = -1) -> Allocation | None:
        return _THE_LOWEST if job.size <= self.free_count else None

    def _occupy(self, job: Job, allocation: Allocation) -> tuple[ProcessorSet, list[Run]]:
        edges, missing, runs = self._edges, job.size, []
        while missing:
            first, stop = edges[0], edges[1]
            if stop - first > missing:
                stop = edges[0] = first + missing
            else:
                del edges[:2]
            runs.append((first, stop))
            missing -= stop - first
        return RunSet(runs), runs

    def _vacate(self, tenant: Tenant) -> None:
        edges = self._edges
        for run in tenant.runs:
            at = bisect_left(edges, run[0])
            joins_below = edges[at] == run[0]
            joins_above = edges[at + joins_below] == run[1]
            edges[at : at + joins_below + joins_above] = run[joins_below : 2 - joins_above]

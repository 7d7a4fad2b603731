"""The read-only view of the cluster that a policy gets."""

from collections.abc import Sequence

from simsched.common.processors import ProcessorSet, from_bits
from simsched.platform.topology import Topology
from simsched.policy.batch.cluster import Cluster
from simsched.policy.batch.interface import Job, Running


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
        cluster = self._cluster
        return from_bits(
            cluster.free & cluster.outlook().free[0] if cluster.reserved else cluster.free
        )

    @property
    def processors(self) -> ProcessorSet:
        return from_bits(self._cluster.allocator.machine.everything)

    @property
    def topology(self) -> Topology:
        return self._cluster.allocator.topology

    def place(self, job: Job, among: ProcessorSet | None = None) -> ProcessorSet | None:
        """Where the job could start now, within the placement and every limit; or None."""
        cluster = self._cluster
        allocation = cluster.choose(job, -1 if among is None else among.bits)
        return from_bits(allocation.bits) if allocation else None


def cluster_of(view: View) -> Cluster:
    """The built-in policies read the state behind the view, which saves copying it."""
    return view._cluster

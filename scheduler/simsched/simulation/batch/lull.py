"""How long the master of a batch run can sleep.

While no waiting job fits in the free processors, no policy can start one. The master sleeps through
such instants, which saves their thread switches, and tells the policy of each when it wakes.
"""

from collections.abc import Sequence

from simsched.policy.batch.cluster import Cluster
from simsched.workload.batch.jobs import JobRecord

_MOST_ARRIVALS = 8  # looking further ahead rarely pays: some job ends first


def lull(cluster: Cluster, jobs: Sequence[JobRecord], arrival: int) -> tuple[int, int]:
    """The first arrival that must wake the master, and how many processors freed must wake it."""
    free, smallest = cluster.free_count, cluster.waiting_sizes[0]
    if smallest <= free:
        return arrival, 1
    last = min(arrival + _MOST_ARRIVALS, len(jobs) - 1)
    while arrival < last and (size := jobs[arrival].size) > free:
        smallest = size if size < smallest else smallest
        arrival += 1
    return arrival, smallest - free

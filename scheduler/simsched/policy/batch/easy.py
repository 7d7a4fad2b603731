"""EASY backfilling. With a depth of 0 it is first come, first served."""

import math
from collections.abc import Iterator

from simsched.common.bounds import INSTANT
from simsched.policy.batch.cluster import Cluster
from simsched.policy.batch.interface import Events, Job, Start
from simsched.policy.batch.queue import Queue
from simsched.policy.batch.view import View, cluster_of, start


class Easy:
    def __init__(self, order: str, depth: int | None, first_submit: float) -> None:
        self._queue = Queue(order, first_submit)
        self._stop = None if depth is None else 1 + depth

    def decide(self, view: View, events: Events) -> Iterator[Start]:
        cluster = cluster_of(view)
        self._queue.update(cluster.now, events.arrived)
        jobs = self._queue.jobs

        while jobs and (allocation := cluster.choose(jobs[0])):
            yield start(jobs.pop(0), allocation)

        free = cluster.free_count
        if len(jobs) < 2 or not free:
            return
        if candidates := [job for job in jobs[1 : self._stop] if job.size <= free]:
            backfill = _by_counts if cluster.allocator.counts_suffice else _around_a_hold
            for decision in backfill(cluster, jobs[0], candidates):
                jobs.remove(decision.job)
                yield decision


def _by_counts(cluster: Cluster, head: Job, candidates: list[Job]) -> Iterator[Start]:
    shadow, extra = shadow_and_extra(cluster, head)
    for job in candidates:
        ends_in_time = cluster.now + job.estimate <= shadow + INSTANT
        if (ends_in_time or job.size <= extra) and (allocation := cluster.choose(job)):
            if not ends_in_time:
                extra -= job.size
            yield start(job, allocation)


def shadow_and_extra(cluster: Cluster, head: Job) -> tuple[float, int]:
    """The earliest estimated end at which the head fits, and what it leaves free then."""
    shadow, free = math.inf, cluster.free_count
    for end, _, size in cluster.ends:
        if end > shadow + INSTANT:
            break
        free += size
        if free >= head.size and shadow == math.inf:
            shadow = end
    return shadow, free - head.size


def _around_a_hold(cluster: Cluster, head: Job, candidates: list[Job]) -> Iterator[Start]:
    """Where it matters which processors are free, the head holds particular ones."""
    outlook = cluster.outlook()
    if not (candidates := [job for job in candidates if outlook.has_processors(job, math.inf)]):
        return
    shadow = outlook.earliest(head)
    shadow = outlook.add(shadow) if shadow else None
    for job in candidates:
        if hold := outlook.fit_now(job):
            yield start(job, hold.allocation)
    if shadow:
        outlook.remove(shadow)

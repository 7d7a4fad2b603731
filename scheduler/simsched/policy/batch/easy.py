"""EASY backfilling. With a depth of 0 it is first come, first served."""

import math
from collections.abc import Iterator

from simsched.common.bounds import INSTANT
from simsched.policy.batch.cluster import Cluster, Granted
from simsched.policy.batch.interface import Events, Job
from simsched.policy.batch.queue import Queue
from simsched.policy.batch.view import View, cluster_of


class Easy:
    def __init__(self, order: str, depth: int | None, first_submit: float) -> None:
        self._queue = Queue(order, first_submit)
        self._depth = depth
        self._sees_all_in_turn = order == "fcfs" and depth is None
        self._releases_seen = -1

    def decide(self, view: View, events: Events) -> Iterator[Granted]:
        cluster, queue, jobs = cluster_of(view), self._queue, self._queue.jobs
        # If nothing was freed, the jobs that could not start at the last pass still cannot.
        unchanged = cluster.releases == self._releases_seen and not events.disrupted
        passed_over = len(jobs) if unchanged and self._sees_all_in_turn else 0
        self._releases_seen = cluster.releases
        if events.arrived or queue.changes_with_time:
            queue.update(cluster.now, events.arrived)
        if cluster.waiting_sizes[0] > cluster.free_count:
            return

        while (
            jobs and jobs[0].size <= cluster.free_count and (allocation := cluster.choose(jobs[0]))
        ):
            yield Granted(queue.pop(0), allocation)

        stop = len(jobs) if self._depth is None else min(len(jobs), 1 + self._depth)
        if stop > 1 and cluster.waiting_sizes[0] <= cluster.free_count:
            if cluster.allocator.counts_suffice:
                yield from _backfill_by_counts(cluster, queue, passed_over or 1, stop)
            else:
                yield from _backfill_around_a_hold(cluster, queue, stop)


def _backfill_by_counts(cluster: Cluster, queue: Queue, first: int, stop: int) -> Iterator[Granted]:
    shadow, extra = _shadow_and_extra(cluster, queue.jobs[0])
    slack, started = shadow + INSTANT - cluster.now, 0
    for place in queue.sift(first, stop, cluster.free_count, extra, slack):
        job = queue.jobs[place - started]
        ends_in_time = job.estimate <= slack
        fits = job.size <= cluster.free_count and (ends_in_time or job.size <= extra)
        if fits and (allocation := cluster.choose(job)):
            if not ends_in_time:
                extra -= job.size
            yield Granted(queue.pop(place - started), allocation)
            started += 1
            if cluster.waiting_sizes[0] > cluster.free_count:
                return


def _shadow_and_extra(cluster: Cluster, head: Job) -> tuple[float, int]:
    """The earliest estimated end at which the head fits, and what it leaves free then."""
    extra, ends = cluster.free_count - head.size, iter(cluster.ends)
    for shadow, _, size in ends:
        extra += size
        if extra >= 0:
            for end, _, size in ends:
                if end > shadow + INSTANT:
                    break
                extra += size
            return shadow, extra
    return math.inf, extra


def _backfill_around_a_hold(cluster: Cluster, queue: Queue, stop: int) -> Iterator[Granted]:
    """Where it matters which processors are free, the head holds particular ones."""
    if not (places := queue.sift(1, stop, cluster.free_count, 0, math.inf)):
        return
    outlook, started = cluster.outlook(), 0
    shadow = outlook.earliest(queue.jobs[0])
    shadow = outlook.add(shadow) if shadow else None
    for place in places:
        if hold := outlook.fit_now(queue.jobs[place - started]):
            yield Granted(queue.pop(place - started), hold.allocation)
            started += 1
    if shadow:
        outlook.remove(shadow)

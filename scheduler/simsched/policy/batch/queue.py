"""The queue of FCFS and EASY, in the order that `--order` asks for."""

import math
from bisect import insort
from collections.abc import Callable, Iterable

from simsched.common.bounds import INSTANT
from simsched.policy.batch.interface import Job

# Each takes the job, its submit time since the first job's, and its wait. Lowest goes first.
ORDERS: dict[str, Callable[[Job, float, float], float]] = {
    "fcfs": lambda job, submitted, wait: 0,
    "sjf": lambda job, submitted, wait: job.estimate,
    "ljf": lambda job, submitted, wait: -job.estimate,
    "narrow": lambda job, submitted, wait: job.size,
    "wide": lambda job, submitted, wait: -job.size,
    "saf": lambda job, submitted, wait: job.estimate * job.size,
    "wfp3": lambda job, submitted, wait: -((wait / max(job.estimate, INSTANT)) ** 3) * job.size,
    "f1": lambda job, submitted, wait: (
        math.log10(max(job.estimate, INSTANT)) * job.size + 870 * math.log10(submitted + 1)
    ),
}


class Queue:
    def __init__(self, order: str, first_submit: float) -> None:
        self.jobs: list[Job] = []
        self._priority = ORDERS[order]
        self._order = order
        self._first_submit = first_submit

    def update(self, now: float, arrived: Iterable[Job]) -> None:
        if self._order == "fcfs":
            for job in arrived:
                if self.jobs and job.index < self.jobs[-1].index:  # requeued
                    insort(self.jobs, job, key=lambda other: other.index)
                else:
                    self.jobs.append(job)
        else:
            self._sort_in(now, arrived)

    def _sort_in(self, now: float, arrived: Iterable[Job]) -> None:
        def rank(job: Job) -> tuple[float, int]:
            return self._priority(job, job.submit - self._first_submit, now - job.submit), job.index

        if self._order == "wfp3":  # it changes as jobs wait
            self.jobs = sorted([*self.jobs, *arrived], key=rank)
        else:
            for job in arrived:
                insort(self.jobs, job, key=rank)

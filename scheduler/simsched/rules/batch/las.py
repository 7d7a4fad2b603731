"""Least attained service, in the levels of Tiresias (Gu et al., NSDI'19)."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simsched import InputError, Job, Jobs, View


class Las:
    """Each level has a line. A job drops to the end of the next when it reaches a threshold."""

    def __init__(
        self, thresholds: str = "3600", per: str = "processor", running_first: bool = True
    ) -> None:
        """The thresholds are in processor-seconds, or with `per` as job, in seconds."""
        try:
            self.thresholds = [float(each) for each in str(thresholds).split("/")]
        except ValueError:
            self.thresholds = [math.nan]
        steps = np.diff([0, *self.thresholds])
        if not (steps > 0).all():
            raise InputError(
                f"cannot use the thresholds {thresholds!r}; expected rising numbers, as in 60/600"
            )
        if per not in ("processor", "job"):
            raise InputError(f"cannot count the service per {per!r}; expected processor or job")
        self.per_job = per == "job"
        self.running_first = running_first
        self.places: dict[int, tuple[int, int]] = {}  # each job's level, and its place in that line
        self.front = 0
        self.back = 0

    def order(self, jobs: Jobs, view: View) -> tuple[NDArray[Any], ...]:
        indexes = jobs.index.astype(int).tolist()
        for index in indexes:
            if index not in self.places:
                self.join(index, level=0)
        self.demote(view)
        levels, places = np.array([self.places[index] for index in indexes]).T
        return levels, places

    def after_pass(self, view: View) -> float | None:
        """Returns the time at which the first running job will reach its next threshold."""
        self.demote(view)
        running = sorted(view.running, key=lambda each: self.places[each.job.index], reverse=True)
        soonest = math.inf
        for each in running:
            level, _ = self.places[each.job.index]
            if self.running_first:
                self.front -= 1
                self.places[each.job.index] = level, self.front
            if level < len(self.thresholds):
                lacking = self.threshold(each.job, level) - view.attained(each.job)
                soonest = min(soonest, max(view.now, each.start) + lacking / len(each.processors))
        return soonest if soonest < math.inf else None

    def demote(self, view: View) -> None:
        for running in sorted(view.running, key=lambda each: each.job.index):
            job = running.job
            # A threshold that it will reach within two microseconds counts as reached.
            attained = view.attained(job) + 2e-6 * len(running.processors)
            level = bisect_right(self.thresholds, attained / job.size if self.per_job else attained)
            if job.index not in self.places or level > self.places[job.index][0]:
                self.join(job.index, level)

    def join(self, index: int, level: int) -> None:
        self.back += 1
        self.places[index] = level, self.back

    def threshold(self, job: Job, level: int) -> float:
        """In processor-seconds."""
        return self.thresholds[level] * (job.size if self.per_job else 1)

"""Hadoop's rule: a task is slow when it is well behind its phase's mean progress."""

import math
from collections.abc import Mapping

from simsched import PhaseView, RunningTask, at_or_before


class Hadoop:
    def __init__(self, min_time: float = 60, gap: float = 0.2) -> None:
        self.min_time = min_time
        self.gap = gap

    def slow(self, view: PhaseView) -> list[RunningTask]:
        candidates = [task for task in view.running if self.is_candidate(task)]
        if not candidates:
            return []
        limit = self.limit(view)
        return [task for task in candidates if task.progress <= limit]

    def quiet_for(self, view: PhaseView, paces: Mapping[RunningTask, float]) -> float:
        """The time until a task comes of age, or the limit catches up with one."""
        limit = self.limit(view)
        pace_of_limit = sum(paces.values()) / view.size
        waits = [self.min_time - task.running_time for task in paces]
        waits += [
            (task.progress - limit) / (pace_of_limit - pace)
            for task, pace in paces.items()
            if pace < pace_of_limit and not task.has_backup
        ]
        return min((wait for wait in waits if wait > 0), default=math.inf)

    def is_candidate(self, task: RunningTask) -> bool:
        is_old = at_or_before(self.min_time, task.running_time) and task.running_time > 0
        return is_old and not task.has_backup

    def limit(self, view: PhaseView) -> float:
        """The most progress that a slow task can have. Waiting tasks count as 0, finished as 1."""
        mean = (len(view.durations) + sum(task.progress for task in view.running)) / view.size
        return mean - self.gap + 1e-12

"""Spark's rule: once most of a phase is done, a task is slow when it far outlasts the median."""

import math
from collections.abc import Mapping

from simsched import PhaseView, RunningTask, at_or_before


class Spark:
    def __init__(self, quantile: float = 0.75, multiplier: float = 1.5) -> None:
        self.quantile = quantile
        self.multiplier = multiplier

    def slow(self, view: PhaseView) -> list[RunningTask]:
        limit = self.limit(view)
        if limit == math.inf:
            return []
        return [task for task in view.running if not at_or_before(task.running_time, limit)]

    def quiet_for(self, view: PhaseView, paces: Mapping[RunningTask, float]) -> float:
        limit = self.limit(view)
        in_time = [task for task in paces if at_or_before(task.running_time, limit)]
        return min((limit - task.running_time for task in in_time), default=math.inf)

    def limit(self, view: PhaseView) -> float:
        """The longest that a task may run."""
        durations = view.durations
        done = len(durations)
        if done < max(1, math.floor(self.quantile * view.size + 1e-9)):
            return math.inf
        median = (durations[(done - 1) // 2] + durations[done // 2]) / 2
        return self.multiplier * float(median)

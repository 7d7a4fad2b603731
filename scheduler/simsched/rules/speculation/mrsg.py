"""MRSG's rule: whatever has computed for long on a worker whose nominal speed is under the mean."""

import math
from collections.abc import Mapping
from fractions import Fraction

from simsched import PhaseView, RunningTask


class Mrsg:
    def __init__(self, min_time: float = 60) -> None:
        self.min_time = min_time
        self.marked: set[RunningTask] = set()
        self.evidence: dict[int, str] | None = None  # against each worker under the mean

    def slow(self, view: PhaseView) -> list[RunningTask]:
        return [task for task in view.running if task in self.marked] if self.marked else []

    def shuns(self, view: PhaseView, worker: int) -> str | None:
        """At a straggler's heartbeat, mark the tasks that have computed there for long."""
        evidence = self.stragglers(view).get(worker)
        if evidence:
            for task in set(view.running_on(worker)) - self.marked:
                if math.floor(task.flops_done / view.speeds[worker] + 1e-9) > self.min_time:
                    self.marked.add(task)
        return evidence

    def quiet_for(self, view: PhaseView, paces: Mapping[RunningTask, float]) -> float:
        stragglers = self.stragglers(view)
        moving = {task for task, pace in paces.items() if pace and task.worker in stragglers}
        return math.inf if moving <= self.marked else 0

    def stragglers(self, view: PhaseView) -> dict[int, str]:
        if self.evidence is None:
            speeds = view.speeds.tolist()
            # In floating point, the mean of equal speeds can come out above them all.
            mean = sum(map(Fraction, speeds)) / len(speeds)
            self.evidence = {
                worker: f"its nominal speed, {speed / 1e9:g}Gf, "
                f"is under the mean, {float(mean) / 1e9:g}Gf"
                for worker, speed in enumerate(speeds)
                if speed < mean
            }
        return self.evidence

"""The length that a job is planned with: its prediction, and the corrections if it runs on."""

import math
from collections.abc import Callable
from numbers import Real

from simsched.base.errors import PolicyError
from simsched.base.rules import optional_hook
from simsched.interface.batch import Job, amend

_MINUTE, _HOUR = 60, 3600
_STEPS = (
    *(minutes * _MINUTE for minutes in (1, 5, 15, 30)),
    *(hours * _HOUR for hours in (1, 2, 5, 10, 20, 50, 100)),
)
_SHORTEST_PREDICTION = 1.0  # seconds


class Estimator:
    def __init__(self, predict: Callable[[Job], object]) -> None:
        self._predict = predict
        self._observe = optional_hook(predict, "observe", 2)
        self._asked: set[int] = set()  # a job that is requeued keeps its prediction

    def predict(self, job: Job) -> None:
        """Make the prediction the job's estimate."""
        if job.index in self._asked:
            return
        self._asked.add(job.index)
        seconds = self._predict(job)
        if not isinstance(seconds, Real) or math.isnan(seconds):
            raise PolicyError(f"the predictor gave {seconds!r} for job {job.id}; expected seconds")
        amend(job, "estimate", min(job.limit, max(_SHORTEST_PREDICTION, float(seconds))))

    def observe(self, job: Job, run_time: float) -> None:
        if self._observe:
            self._observe(job, round(run_time, 6))


def corrected(job: Job, count: int, correction: str) -> float:
    """The job's estimate after this many corrections, from 1."""
    if correction == "double":
        return min(job.limit, job.estimate * 2.0**count)
    if correction == "steps" and count <= len(_STEPS):
        return min(job.limit, job.estimate + _STEPS[count - 1])
    return job.limit

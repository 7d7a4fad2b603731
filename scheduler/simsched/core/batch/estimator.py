"""The length that a job is planned with: its prediction, and the corrections if it runs on."""

import math
from collections.abc import Callable
from numbers import Real

from simsched.base.errors import PolicyError
from simsched.interface.batch import Job

_MINUTES_ADDED = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 3000, 6000)  # by each correction in turn
_SHORTEST_PREDICTION = 1.0  # seconds


def predicted(job: Job, predict: Callable[[Job], object]) -> float:
    seconds = predict(job)
    if not isinstance(seconds, Real) or math.isnan(seconds):
        raise PolicyError(f"the predictor gave {seconds!r} for job {job.id}; expected seconds")
    return min(job.limit, max(_SHORTEST_PREDICTION, float(seconds)))


def corrected(job: Job, count: int, correction: str) -> float:
    """The job's estimate after this many corrections, from 1."""
    if correction == "double":
        return min(job.limit, job.estimate * 2.0**count)
    if correction == "steps" and count <= len(_MINUTES_ADDED):
        return min(job.limit, job.estimate + 60 * _MINUTES_ADDED[count - 1])
    return job.limit

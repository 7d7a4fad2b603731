"""When each waiting job will start: conservative backfilling's bookings, made once."""

import math
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from simsched.policy.batch.allocator import Allocator
from simsched.policy.batch.availability import Availability, Hold
from simsched.policy.batch.interface import Job
from simsched.policy.batch.ledger import Ledger


class Prediction(NamedTuple):
    job: Job
    hold: Hold | None
    reason: str  # empty if it starts now


class _Floors:
    """The plan only fills up, so no job can start before one that asked for no more than it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seen: defaultdict[object, np.ndarray] = defaultdict(lambda: np.zeros((4, 0)))

    def get(self, job: Job, queue: str) -> float:
        peers = self._ledger.peers(job, queue)
        return max(self._among(job, group) for group in {peers, (*peers[:2], "")})

    def _among(self, job: Job, peers: object) -> float:
        sizes, estimates, memories, starts = self._seen[peers]
        smaller = (sizes <= job.size) & (estimates <= job.estimate)
        return float(starts[smaller & (memories <= job.memory / job.size)].max(initial=-math.inf))

    def add(self, job: Job, queue: str, time: float) -> None:
        peers = self._ledger.peers(job, queue)
        entry = [[job.size], [job.estimate], [job.memory / job.size], [time]]
        self._seen[peers] = np.concatenate([self._seen[peers], entry], axis=1)


def predict_starts(
    allocator: Allocator, ledger: Ledger, availability: Availability, queued: list[Job]
) -> list[Prediction]:
    floors, predictions = _Floors(ledger), []
    for job in sorted(queued, key=lambda job: job.submit):
        never = allocator.why_never(job)
        hold = None if never else _earliest(job, allocator, availability, floors)
        if hold is None:
            reason = f"can never run: {never}" if never else "behind a job with no walltime"
        else:
            reason = availability.reason_to_wait(job, hold)
            availability.add(hold)
        predictions.append(Prediction(job, hold, reason))
    return predictions


def _earliest(
    job: Job, allocator: Allocator, availability: Availability, floors: _Floors
) -> Hold | None:
    """First as if it had no group: that is a floor for every group, and often the answer."""
    hold = availability.earliest(msgspec.structs.replace(job, group=""), floors)
    if hold is None or not job.group:
        return hold
    load = availability.peak_during(hold.start, hold.end)
    allocation = allocator.admit(job, hold.allocation.bits, hold.allocation.queue, load)
    return (
        Hold(hold.start, hold.end, allocation) if allocation else availability.earliest(job, floors)
    )

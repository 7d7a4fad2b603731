"""When each waiting job will start: conservative backfilling's bookings, made once."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from simsched.core.batch.allocator import Allocator
from simsched.core.batch.availability import AvailabilityProfile, Booking
from simsched.core.batch.spread import has_a_shape
from simsched.core.batch.usage import Usage
from simsched.interface.batch import Job

SLURMS_ESTIMATE = "Slurm's estimate"


class Prediction(NamedTuple):
    job: Job
    booking: Booking | None
    reason: str  # empty if it starts now


class _Floors:
    """The plan only fills up, so no job can start before one that asked for no more than it."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._seen: defaultdict[object, np.ndarray] = defaultdict(lambda: np.zeros((4, 0)))

    def get(self, job: Job, queue: str) -> float:
        with_no_group = msgspec.structs.replace(job, group="")
        both = {self._usage.peers(job, queue), self._usage.peers(with_no_group, queue)}
        return max(self._among(job, peers) for peers in both)

    def _among(self, job: Job, peers: object) -> float:
        sizes, estimates, memories, starts = self._seen[peers]
        smaller = (sizes <= job.size) & (estimates <= job.estimate)
        return float(starts[smaller & (memories <= job.memory / job.size)].max(initial=-math.inf))

    def add(self, job: Job, queue: str, time: float) -> None:
        peers = self._usage.peers(job, queue)
        entry = [[job.size], [job.estimate], [job.memory / job.size], [time]]
        self._seen[peers] = np.concatenate([self._seen[peers], entry], axis=1)


def predict_starts(
    allocator: Allocator,
    usage: Usage,
    profile: AvailabilityProfile,
    queued: list[Job],
    not_before: Mapping[str, float],
    *,
    backfills: bool,
) -> list[Prediction]:
    """A job that could start now waits for its time in `not_before`, if it has one."""
    floors = _Floors(usage)
    predictions = []
    last_start: dict[str, float] = {}  # in each queue, if no job may pass another

    def earliest(job: Job) -> Booking | None:
        best = None
        for queue in allocator.queues_for(job):
            before = best.start if best else math.inf
            since = max(floors.get(job, queue), last_start.get(queue, -math.inf))
            best = profile.earliest_in(job, queue, since, before) or best
            if best and not has_a_shape(job):
                floors.add(job, queue, best.start)
        return best

    def earliest_within_caps(job: Job) -> Booking | None:
        """First as if it had no group: that is a floor for every group, and often the answer."""
        booking = earliest(msgspec.structs.replace(job, group=""))
        if booking is None or not job.group:
            return booking
        _, load = profile.during(booking.start, booking.end)
        allocation = allocator.admit(job, booking.processors, booking.queue, load)
        return Booking(booking.start, booking.end, allocation) if allocation else earliest(job)

    for job in queued:
        never = allocator.why_never(job)
        booking = None if never else earliest_within_caps(job)
        if booking is None:
            reason = f"can never run: {never}" if never else "behind a job with no walltime"
        else:
            reason = profile.reason_to_wait(job, booking)
            if not reason and not_before.get(job.id, -math.inf) > profile.now:
                since = profile.last_change_by(not_before[job.id])
                booking = profile.earliest_in(job, booking.queue, since, math.inf) or booking
                reason = SLURMS_ESTIMATE if booking.start > profile.now else ""
            if not backfills:
                if reason and profile.fit_now(job):
                    reason = "priority"
                last_start[booking.queue] = booking.start
            profile.book(job, booking)
        predictions.append(Prediction(job, booking, reason))
    return predictions

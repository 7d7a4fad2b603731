"""All that a simulation knows of a job and its attempts. Rules never see these."""

import math
from collections.abc import Callable
from numbers import Real

import msgspec
import numpy as np

from simsched.base.errors import PolicyError
from simsched.base.states import State
from simsched.base.tables import Table, column_of, text
from simsched.core.attempts import Attempt
from simsched.core.batch.allocator import Allocation
from simsched.core.batch.availability import Booking
from simsched.core.orders import Order
from simsched.core.timers import Timer
from simsched.interface.batch import Job, Running
from simsched.workload.batch.jobs import JobRecord

# A job is rejected while it is held or waits. A reserved stage starts without waiting.
_NEXT_STATES = {
    State.HELD: (State.WAITING, State.STARTING, State.ENDED),
    State.WAITING: (State.STARTING, State.ENDED),
    State.STARTING: (State.RUNNING, State.WAITING, State.ENDED),
    State.RUNNING: (State.WAITING, State.ENDED),
    State.ENDED: (),
}


class AttemptRow(msgspec.Struct, gc=False):
    job: int  # its index
    attempt: int
    assigned: float
    start: float
    finish: float
    ending: str
    allocated_resources: str  # as ranges, since a set takes a bit for each processor there is
    queue: str
    work_done: float  # in seconds at the reference speed
    boot_wait: float
    penalty: float


class JobState(msgspec.Struct, eq=False, gc=False):
    """A job, or a reserved stage, which is a job with a fixed booking."""

    index: int
    record: JobRecord  # with the true run time
    booking: Booking | None = None
    job: Job | None = None  # what rules see, from when it is eligible until it leaves
    state: State = State.HELD
    attempt_count: int = 0
    eligible: float = math.nan
    prediction: float = math.nan
    promised: float = math.nan
    wait_reason: str = ""
    reject_reason: str | None = None

    def move_to(self, state: State) -> None:
        if state not in _NEXT_STATES[self.state]:
            move = f"from {self.state.name} to {state.name}"
            raise AssertionError(f"job {self.record.id} cannot go {move}")
        self.state = state


def jobs_as_columns(jobs: list[JobState]) -> Table:
    """What became of each, besides its attempts."""
    return {
        "eligible": column_of(jobs, "eligible", float),
        "prediction": column_of(jobs, "prediction", float),
        "promised": column_of(jobs, "promised", float),
        "wait_reason": column_of(jobs, "wait_reason"),
        "is_rejected": np.array([job.reject_reason is not None for job in jobs]),
        "reject_reason": text([job.reject_reason or "" for job in jobs]),
    }


class JobAttempt(Attempt):
    def __init__(
        self, owner: JobState, allocation: Allocation, assigned: float, start: float, penalty: float
    ) -> None:
        """`start` is when its hosts will have booted."""
        assert owner.job
        super().__init__(owner.attempt_count + 1, assigned)
        self.start = start
        self.owner = owner
        self.job = owner.job
        self.allocation = allocation
        self.penalty = penalty  # what its placement multiplies its run time by
        self.boot_wait = start - assigned
        self.running = Running(self.job, start, start + self.job.estimate, allocation.processors)
        self.rank = 0  # its place in the order of starts
        self.orders: list[Order] = []  # those under way
        self.timer: Timer | None = None  # for the end of its hosts' boot, then for its time limit
        self.correction: Timer | None = None  # for when it will have outlived its prediction
        self.paces: list[tuple[int, float]] = []  # of each host that may lag: rate over speed

    def row(self, work_done: float) -> AttemptRow:
        assert self.ending
        return AttemptRow(
            job=self.owner.index,
            attempt=self.number,
            assigned=self.assigned,
            start=self.start,
            finish=self.finish,
            ending=str(self.ending),
            allocated_resources=str(self.allocation.processors),
            queue=self.allocation.queue,
            work_done=work_done,
            boot_wait=self.boot_wait,
            penalty=self.penalty,
        )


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

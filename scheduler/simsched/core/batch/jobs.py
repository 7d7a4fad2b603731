"""What goes into a batch simulation, and what comes out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from simsched.base.states import Flags, PowerChange, SpeedReadings
from simsched.core.batch.availability import Booking
from simsched.core.batch.decisions import PolicyTraits
from simsched.core.batch.penalty import Penalty
from simsched.core.simulation import Plan
from simsched.options.batch import BatchOptions
from simsched.platform.machine import Machine
from simsched.platform.outages import Outage
from simsched.workload.batch.dependencies import Dependencies
from simsched.workload.batch.jobs import JobRecord

LostAttempt = tuple[int, float, float, str, int]  # the job, its start and end, processors and size
# A worker, a start and an end, and its mean work meanwhile, in cores at its nominal speed.
ParallelPart = tuple[int, float, float, float]


@dataclass(frozen=True, kw_only=True)
class BatchPlan(Plan):
    options: BatchOptions
    jobs: list[JobRecord]  # in arrival order
    stages: list[tuple[JobRecord, Booking]]  # of reservations, by their start
    machine: Machine
    reference_speed: float
    penalty: Penalty | None
    dependencies: Dependencies = field(default_factory=Dependencies)


class Schedule:
    """What became of each job, in arrival order, and then of each reserved stage."""

    def __init__(self, rows: int, flags: Flags) -> None:
        self.start = [math.nan] * rows
        self.finish = [math.nan] * rows
        self.state = ["REJECTED"] * rows
        self.processors = [""] * rows
        self.reject_reason = [""] * rows
        self.eligible = [math.nan] * rows
        self.prediction = [math.nan] * rows
        self.promised = [math.nan] * rows
        self.wait_reason = [""] * rows
        self.queue = [""] * rows
        self.flags = flags
        self.policy_traits = PolicyTraits()
        self.outages: list[Outage] = []
        self.priorities: dict[int, Mapping[str, float]] = {}  # at each start, if the order says
        self.lost: list[LostAttempt] = []
        self.boot_wait = [0.0] * rows
        self.power_changes: list[PowerChange] = []
        self.speed_readings: SpeedReadings = {}
        self.parallel_parts: list[ParallelPart] = []  # only if energy is counted

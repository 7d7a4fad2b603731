"""What goes into a batch simulation, and what comes out."""

import math
from dataclasses import dataclass

from simsched.options.batch import BatchOptions
from simsched.platform.machine import Machine
from simsched.policy.batch.penalty import Penalty
from simsched.policy.batch.scheduler import Scheduler
from simsched.workload.jobs import JobRecord


@dataclass(frozen=True)
class BatchPlan:
    jobs: list[JobRecord]
    machine: Machine
    scheduler: Scheduler
    options: BatchOptions
    reference_speed: float
    penalty: Penalty | None


class Schedule:
    """What became of each job, in arrival order."""

    def __init__(self, jobs: int) -> None:
        self.start = [math.nan] * jobs
        self.finish = [math.nan] * jobs
        self.state = ["REJECTED"] * jobs
        self.processors = [""] * jobs
        self.reject_reason = [""] * jobs
        self.promised = [math.nan] * jobs

"""What goes into a batch simulation, and what comes out."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simsched.options.batch import BatchOptions
from simsched.platform.machine import Machine
from simsched.platform.outages import Outage
from simsched.policy.batch.availability import Hold
from simsched.policy.batch.penalty import Penalty
from simsched.policy.batch.scheduler import Scheduler
from simsched.policy.stragglers import Flags
from simsched.workload.batch.jobs import JobRecord, Trace

if TYPE_CHECKING:
    from simsched.simulation.world import World


LostRun = tuple[int, float, float, str, int]  # the job, its start and end, processors and size


@dataclass(frozen=True)
class BatchPlan:
    trace: Trace
    machine: Machine
    scheduler: Scheduler
    options: BatchOptions
    reference_speed: float
    penalty: Penalty | None
    stages: list[tuple[JobRecord, Hold]]  # of reservations, by their start

    @property
    def origin(self) -> float:
        return self.trace.origin

    @property
    def settings(self) -> list[str]:
        return ["host/model:ptask_L07"] if self.trace.has_parallel_tasks else []

    def run(self, world: "World") -> "Schedule":
        from simsched.simulation.batch.master import BatchMaster

        return BatchMaster(world, self).run()


class Schedule:
    """What became of each job, in arrival order, and then of each reserved stage."""

    def __init__(self, jobs: int, flags: Flags) -> None:
        self.start = [math.nan] * jobs
        self.finish = [math.nan] * jobs
        self.state = ["REJECTED"] * jobs
        self.processors = [""] * jobs
        self.reject_reason = [""] * jobs
        self.promised = [math.nan] * jobs
        self.wait_reason = [""] * jobs
        self.queue = [""] * jobs
        self.flags = flags
        self.outages: list[Outage] = []
        self.lost: list[LostRun] = []

"""What goes into a MapReduce simulation, and what comes out."""

from dataclasses import dataclass
from typing import Any

from simsched.core.simulation import Scenario
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.mapreduce.model import JobRecord, Workload
from simsched.workload.mapreduce.pools import Pool

ATTEMPT_COLUMNS = {
    "task_id": "text",
    "attempt": "integer",
    "host": "text",
    **dict.fromkeys(["assigned", "start", "finish"], "number"),
    **dict.fromkeys(["state", "phase", "locality"], "text"),
    "shuffle_end": "number",
    "backup": "integer",
    **dict.fromkeys(["compute_start", "closed", "flops", "bytes_fetched"], "number"),
    "job_id": "text",
}


@dataclass(frozen=True)
class MapReduceOutcome:
    attempts: list[tuple[Any, ...]]
    finishes: list[float]  # of the jobs, in arrival order
    map_phase_end: float


@dataclass(frozen=True, kw_only=True)
class MapReduceScenario(Scenario):
    options: MapReduceOptions
    workload: Workload
    slots: dict[str, list[int]]  # of each worker, by their kind
    racks: tuple[int, ...]  # of each worker
    pools: dict[str, Pool]

    def name_of(self, job: JobRecord) -> str:
        """For a message."""
        return f"job {job.id!r}" if self.workload.is_list else "the job"

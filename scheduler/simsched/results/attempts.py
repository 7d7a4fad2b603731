"""What the readers of a result's attempts share."""

import numpy as np

from simsched.base.tables import Column, Table, places_of, text
from simsched.results.result import ResultData
from simsched.workload.mapreduce.model import USUAL_SLOTS

# The `final_state` of a batch job or a reserved stage, by the `ending` of its last attempt.
FINAL_STATES = {
    "done": "COMPLETED_SUCCESSFULLY",
    "failed": "COMPLETED_FAILED",
    "timed_out": "COMPLETED_WALLTIME_REACHED",
    "lost": "COMPLETED_KILLED",
    "cancelled": "COMPLETED_KILLED",
}


def batch_attempts(result: ResultData) -> Table:
    """attempts.csv, with two more columns.

    `job` is the job's row in jobs.csv, or -1 for a reserved stage. `is_final` says whether the
    job ended with this attempt, and was not tried again or rejected.
    """
    ids = result.attempts["job_id"]
    job = places_of(ids, result.jobs["job_id"])
    if "stages" in result.tables:  # theirs are the last rows, even if a job has a stage's name
        job[max(0, len(job) - len(result.stages["id"])) :] = -1
    is_last = np.diff(job, append=-2) != 0
    ended = np.isin(job, np.flatnonzero(result.jobs["final_state"] != "REJECTED"))
    return result.attempts | {"job": job, "is_final": is_last & ended}


def stage_names(stages: Table) -> Column:
    """For each row of stages.csv, the `job_id` of its attempt."""
    pairs = zip(stages["id"], stages["stage"], strict=True)
    return text(f"{reservation} stage {number}" for reservation, number in pairs)


def is_one_job_file(result: ResultData) -> bool:
    """Whether a MapReduce run was of a job file, and not of a list of jobs."""
    return "job" in result.summary


def slots_of(result: ResultData) -> dict[tuple[str, ...], Column]:
    """How many MapReduce slots each worker has, by the phases that may use them."""
    cores = result.hosts["cores"]
    if shared := result.options["slots"]:
        return {("map", "reduce"): np.full(len(cores), shared)}
    counts = {(phase,): result.options[f"{phase}_slots"] for phase in ("map", "reduce")}
    # Where no count is recorded, the workers differ in their cores.
    return {
        phases: np.maximum(cores, USUAL_SLOTS) if count is None else np.full(len(cores), count)
        for phases, count in counts.items()
    }

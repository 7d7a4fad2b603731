"""A MapReduce result's jobs and slots. The first release stored these only in the summary."""

import numpy as np

from simsched.base.columns import Column
from simsched.base.tables import Table, row_count, text
from simsched.results.result import ResultData
from simsched.workload.mapreduce.model import USUAL_SLOTS


def is_one_job_file(result: ResultData) -> bool:
    return "job" in result.summary


def attempts_of(result: ResultData) -> Table:
    return {"job_id": text(["job"] * row_count(result.tasks))} | result.tasks


def jobs_of(result: ResultData) -> Table:
    if "jobs" in result.tables:
        return result.jobs
    job, finish = result.summary["job"], result.metrics["makespan"]
    figures = {"submit": 0, "start": result.tasks["start"].min(), "finish": finish}
    figures |= {"maps": job["input_chunks"], "reduces": job["reduces"]}
    names = {"job_id": text(["job"]), "pool": text([""])}
    return names | {name: np.array([value]) for name, value in figures.items()}


def slots_of(result: ResultData) -> dict[tuple[str, ...], Column]:
    """How many slots each worker has, by the phases that may use them."""
    cores = result.hosts["cores"]
    if shared := result.options.get("slots"):
        return {("map", "reduce"): np.full(len(cores), shared)}
    stated = result.summary.get("job") or result.options
    counts = {(phase,): stated[f"{phase}_slots"] for phase in ("map", "reduce")}
    # Where no count is recorded, the workers differ in their cores.
    return {
        phases: np.maximum(cores, USUAL_SLOTS) if count is None else np.full(len(cores), count)
        for phases, count in counts.items()
    }

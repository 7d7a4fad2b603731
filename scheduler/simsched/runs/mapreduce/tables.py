"""The tables and metrics of a MapReduce run."""

import math
from collections import Counter
from typing import Any

from simsched.base.notes import note
from simsched.base.tables import Table, from_rows, select
from simsched.core.mapreduce.delay import LOCALITIES
from simsched.core.mapreduce.scenario import ATTEMPT_COLUMNS, MapReduceOutcome, MapReduceScenario
from simsched.results.metrics.mapreduce import job_metrics, mapreduce_metrics

_JOB_COLUMNS = {
    **dict.fromkeys(["job_id", "pool"], "text"),
    **dict.fromkeys(["submit", "start", "finish"], "number"),
    **dict.fromkeys(["maps", "reduces", *(f"{level}_maps" for level in LOCALITIES)], "integer"),
}
_POOL_COLUMNS = {
    "pool": "text",
    **dict.fromkeys(["weight", "min_share", "max_share"], "number"),
    "order": "text",
    "max_jobs": "number",
}


def metrics_and_tables(
    plan: MapReduceScenario, outcome: MapReduceOutcome
) -> tuple[dict[str, Any], dict[str, Table]]:
    attempts = from_rows(ATTEMPT_COLUMNS, outcome.attempts)
    measured = jobs = _jobs_table(plan, outcome, attempts)
    if sizes := plan.options.job_sizes:
        measured = select(jobs, (jobs["maps"] >= sizes.first) & (jobs["maps"] <= sizes.second))
        if not len(measured["maps"]):
            note(f"No job has {sizes} maps, so --job-sizes leaves nothing to measure.")
    ends = {
        "makespan": max(outcome.finishes) - plan.first_arrival,
        "map_phase_end": outcome.map_phase_end,
    }
    workers = [
        (host.name, rack) for host, rack in zip(plan.platform.workers, plan.racks, strict=True)
    ]
    tables = {
        "tasks": attempts,
        "jobs": jobs,
        "racks": from_rows({"host": "text", "rack": "integer"}, workers),
        **({"pools": _pools_table(plan)} if plan.pools else {}),
    }
    return ends | mapreduce_metrics(attempts) | job_metrics(measured), tables


def job_file_summary(plan: MapReduceScenario) -> dict[str, Any]:
    keys = ("input_chunks", "reduces", "chunk_size", "dfs_replicas")
    slots = {"map_slots": plan.options.map_slots, "reduce_slots": plan.options.reduce_slots}
    return {key: getattr(plan.workload.jobs[0], key) for key in keys} | slots


def _jobs_table(plan: MapReduceScenario, outcome: MapReduceOutcome, attempts: Table) -> Table:
    first = select(attempts, attempts["attempt"] == 1)
    maps = Counter(zip(first["job_id"], first["locality"], strict=True))
    starts: dict[str, float] = {}
    for name, start in zip(first["job_id"], first["start"].tolist(), strict=True):
        starts[name] = min(start, starts.get(name, math.inf))
    rows = [
        (
            *(job.id, job.pool, job.submit, starts[job.id], finish, job.input_chunks, job.reduces),
            *(maps[job.id, level] for level in LOCALITIES),
        )
        for job, finish in zip(plan.workload.jobs, outcome.finishes, strict=True)
    ]
    return from_rows(_JOB_COLUMNS, rows)


def _pools_table(plan: MapReduceScenario) -> Table:
    rows = [
        (
            p.name,
            p.weight,
            p.min_share,
            math.nan if p.max_share == math.inf else p.max_share,
            p.order,
            math.nan if p.max_jobs == math.inf else p.max_jobs,
        )
        for p in plan.pools.values()
    ]
    return from_rows(_POOL_COLUMNS, rows)

"""The tables of a batch run. All that they say of what ran comes from the attempts."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simsched.base.instants import is_before
from simsched.base.processors import parse_runs
from simsched.base.rule_tools import LogRow, log_table
from simsched.base.tables import (
    Column,
    Table,
    column_of,
    from_rows,
    row_count,
    select,
    table_of,
    text,
)
from simsched.core.batch.scenario import BatchOutcome, BatchScenario
from simsched.platform.machine import Machine
from simsched.results.attempts import FINAL_STATES
from simsched.workload.batch.dependencies import Dependencies, ParentJobs
from simsched.workload.batch.jobs import SUCCEEDED, JobRecord, Trace


def fates_of(outcome: BatchOutcome) -> Table:
    """A row for each job and then each stage, with what its last attempt says of it."""
    attempts = outcome.attempts
    last = np.full(row_count(outcome.jobs), -1)
    np.maximum.at(last, attempts["job"], np.arange(row_count(attempts)))
    is_rejected = outcome.jobs["is_rejected"]
    final = np.where(is_rejected, -1, last)  # a job can be lost, and then rejected

    def cells(column: Column, rows: Column, otherwise: Any) -> Column:
        return np.append(column, np.array([otherwise], column.dtype))[rows]

    states = text([FINAL_STATES[ending] for ending in attempts["ending"]])
    fates = outcome.jobs | {
        "start": cells(attempts["start"], final, np.nan),
        "finish": cells(attempts["finish"], final, np.nan),
        "final_state": cells(states, final, "REJECTED"),
        "allocated_resources": cells(attempts["allocated_resources"], final, ""),
        "queue": cells(attempts["queue"], last, ""),
    }
    if outcome.hosts.power_changes:
        fates["boot_wait"] = cells(attempts["boot_wait"], last, 0).round(9)
    return fates


def jobs_table(trace: Trace, dependencies: Dependencies, fates: Table, warmup: float) -> Table:
    """Batsim's 17 columns, then ours."""
    jobs = trace.jobs
    count = len(jobs)
    submit = column_of(jobs, "submit", float)
    limit = column_of(jobs, "limit", float)
    start = fates["start"]
    finish = fates["finish"]
    state = fates["final_state"]
    run = _difference(finish, start)
    flow = _difference(finish, submit)
    table = {
        "job_id": column_of(jobs, "id"),
        "workload_name": np.full(count, Path(trace.name).name.split(".")[0], object),
        "profile": text(job.profile.name if job.profile else "" for job in jobs),
        "submission_time": submit,
        "requested_number_of_resources": column_of(jobs, "size", int),
        "requested_time": np.where(np.isinf(limit), -1, limit),
        "success": (state == SUCCEEDED).astype(np.int64),
        "final_state": state,
        "starting_time": start,
        "execution_time": run,
        "finish_time": finish,
        "waiting_time": _difference(start, submit),
        "turnaround_time": flow,
        "stretch": flow / np.where(run > 0, run, np.nan),
        "allocated_resources": fates["allocated_resources"],
        "consumed_energy": np.where(state == "REJECTED", np.nan, -1),
        "metadata": np.full(count, "", object),
        "user": column_of(jobs, "user"),
        "group": column_of(jobs, "group"),
        "queue": text(given or job.queue for given, job in zip(fates["queue"], jobs, strict=True)),
        "memory": column_of(jobs, "memory", float),
        "warmup": (np.arange(count) < min(count - 1, int(warmup * count + 1e-9))).astype(np.int64),
        "backfilled": _overtook(start - fates.get("boot_wait", 0)).astype(np.int64),
        "predicted_start": fates["promised"],
        "wait_reason": fates["wait_reason"],
        "reject_reason": fates["reject_reason"],
        "predicted_run_time": _finite(fates["prediction"]),
        "eligible_time": fates["eligible"],
        "recorded_start": submit + column_of(jobs, "recorded_wait", float),
        "account": column_of(jobs, "account"),
        "gpus": column_of(jobs, "gpus", int),
        "nodes": column_of(jobs, "nodes", int),
        "max_nodes": column_of(jobs, "max_nodes", int),
        "throttle": column_of(jobs, "throttle", int),
        "array": column_of(jobs, "array"),
        "recorded_run_time": column_of(jobs, "run_time", float),
        **_only_if_stated(jobs, dependencies),
        "grace_time": column_of(jobs, "grace", float),
    }
    if "boot_wait" in fates:
        table["boot_wait"] = fates["boot_wait"]
    return table


def _only_if_stated(jobs: list[JobRecord], dependencies: Dependencies) -> Table:
    """The rest of what a replay needs. A column is left out if no job has a value in it."""
    parents = [", ".join(name for name, _ in _names_of(p, jobs)) for p in dependencies.parents]
    after = np.full(len(jobs), "", object)
    for child, numbers in dependencies.of_child.items():
        after[child] = ", ".join(parents[number] for number in numbers)
    held_until = column_of(jobs, "eligible", float)
    columns = {
        "recorded_state": column_of(jobs, "recorded_state"),
        "qos": column_of(jobs, "qos"),
        "architecture": column_of(jobs, "architecture"),
        "after": after,
        "think_time": column_of(jobs, "think_time", float),
        "min_nodes": column_of(jobs, "min_nodes", int),
        "exclusive": column_of(jobs, "is_exclusive", int),
        "nodes_for_priority": column_of(jobs, "nodes_for_priority", int),
    }
    stated = {name: column for name, column in columns.items() if any(column.tolist())}
    if np.isfinite(held_until).any():
        stated["held_until"] = _finite(held_until)
    return stated


def _finite(column: Column) -> Column:
    return np.where(np.isfinite(column), column, np.nan)


def _names_of(parent: ParentJobs, jobs: list[JobRecord]) -> list[tuple[str, float]]:
    """An array is known by its id and its submission, and any other parent by its rows' ids."""
    first = jobs[parent.jobs[0]]
    if parent.name == first.array:
        return [(parent.name, first.submit)]
    return [(jobs[place].id, np.nan) for place in parent.jobs]


def dependencies_table(jobs: list[JobRecord], dependencies: Dependencies) -> Table:
    """An array that is a parent has one row for each child, with the time of its submission."""
    parents = [_names_of(parent, jobs) for parent in dependencies.parents]
    rows = [
        (name, jobs[child].id, jobs[child].think_time, array_submit)
        for child, numbers in dependencies.of_child.items()
        for number in numbers
        for name, array_submit in parents[number]
    ]
    types = {"parent": "text", "child": "text", "think_time": "number", "array_submit": "number"}
    return from_rows(types, rows)


def priorities_table(jobs: list[JobRecord], priorities: dict[int, Mapping[str, float]]) -> Table:
    rows: list[LogRow] = [{"job_id": jobs[job].id, **priorities[job]} for job in sorted(priorities)]
    return log_table(rows)


def attempts_table(scenario: BatchScenario, outcome: BatchOutcome) -> Table:
    attempts = select(outcome.attempts, np.argsort(outcome.attempts["job"], kind="stable"))
    table = {"job_id": _ids(scenario, attempts)} | attempts
    table["boot_wait"] = table["boot_wait"].round(9)
    del table["job"], table["penalty"]
    if not outcome.hosts.power_changes:
        del table["boot_wait"]
    return table


def lost_table(scenario: BatchScenario, lost: Table) -> Table:
    return {
        "job_id": _ids(scenario, lost),
        "start": lost["start"],
        "end": lost["finish"],
        "allocated_resources": lost["allocated_resources"],
    }


def processor_seconds(scenario: BatchScenario, attempts: Table) -> Any:
    records = scenario.records
    sizes = [records[job].size for job in attempts["job"]]
    return sum(((attempts["finish"] - attempts["start"]) * sizes).tolist())


def _ids(scenario: BatchScenario, attempts: Table) -> Column:
    ids: Column = column_of(scenario.records, "id")[attempts["job"]]
    return ids


class _QueueRow(NamedTuple):
    id: str
    state: str
    submit: float
    start: float
    cpus: int
    memory: float
    walltime: str
    group: str
    queue: str
    architecture: str
    hosts: str
    allocated_resources: str
    gpus: int
    nodes: int


def snapshot(trace: Trace, jobs: Table, machine: Machine, time: float) -> Table:
    """The queue once everything at that time has happened, as `predict` reads it."""
    rows = []
    for index in np.flatnonzero((jobs["submission_time"] <= time) & (jobs["finish_time"] > time)):
        job = trace.jobs[index]
        is_running = jobs["starting_time"][index] <= time
        state = "queued" if jobs["eligible_time"][index] <= time else "held"
        ranges = jobs["allocated_resources"][index] if is_running else ""
        counts = machine.per_host(parse_runs(ranges))
        row = _QueueRow(
            id=job.id,
            state="running" if is_running else state,
            submit=job.submit,
            start=jobs["starting_time"][index] if is_running else math.nan,
            cpus=job.size,
            memory=job.memory,
            walltime="unlimited" if job.estimate == np.inf else f"{job.estimate:.17g}",
            group=job.group,
            queue=jobs["queue"][index] if is_running else job.queue,
            architecture=job.architecture,
            hosts=" ".join(f"{machine.hosts[h].name}:{counts[h]}" for h in np.flatnonzero(counts)),
            allocated_resources=ranges,
            gpus=job.gpus,
            nodes=job.nodes,
        )
        rows.append(row)
    return table_of(_QueueRow, rows)


def _difference(later: Column, earlier: Column) -> Column:
    """Without the last digits, which only show that the two times were rounded."""
    difference = later - earlier
    rounded = np.round(difference, 6)
    return np.where(np.abs(rounded - difference) <= 2 * np.spacing(later), rounded, difference)


def _overtook(start: Column) -> Column:
    """Whether each job got its processors before one that was submitted earlier."""
    overtook: Column = is_before(start, np.fmax.accumulate(start))
    return overtook

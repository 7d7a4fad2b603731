"""The tables of a batch run."""

from pathlib import Path

import numpy as np

from simsched.base.columns import Column
from simsched.base.instants import is_before
from simsched.base.processors import parse_runs
from simsched.base.rule_log import Row, log_table
from simsched.base.tables import Table, from_rows, text
from simsched.core.batch.jobs import Schedule
from simsched.platform.machine import Machine
from simsched.workload.batch.dependencies import Dependencies, Parent
from simsched.workload.batch.jobs import JobRecord, Trace

_WHOLE_REQUESTS = ("gpus", "nodes", "max_nodes", "throttle")


def jobs_table(
    trace: Trace, dependencies: Dependencies, schedule: Schedule, warmup: float
) -> Table:
    """Batsim's 17 columns, then ours."""
    jobs, count = trace.jobs, len(trace.jobs)
    submit = np.array([job.submit for job in jobs], float)
    limit = np.array([job.limit for job in jobs], float)
    start = np.array(schedule.start[:count], float)
    finish = np.array(schedule.finish[:count], float)
    prediction = np.array(schedule.prediction[:count], float)
    boot_wait = np.array(schedule.boot_wait[:count], float).round(9)
    state = text(schedule.state[:count])
    run, flow = _difference(finish, start), _difference(finish, submit)
    return {
        "job_id": text(job.id for job in jobs),
        "workload_name": np.full(count, Path(trace.name).name.split(".")[0], object),
        "profile": text(job.profile.name if job.profile else "" for job in jobs),
        "submission_time": submit,
        "requested_number_of_resources": np.array([job.size for job in jobs]),
        "requested_time": np.where(np.isinf(limit), -1, limit),
        "success": (state == "COMPLETED_SUCCESSFULLY").astype(np.int64),
        "final_state": state,
        "starting_time": start,
        "execution_time": run,
        "finish_time": finish,
        "waiting_time": _difference(start, submit),
        "turnaround_time": flow,
        "stretch": flow / np.where(run > 0, run, np.nan),
        "allocated_resources": text(schedule.processors[:count]),
        "consumed_energy": np.where(state == "REJECTED", np.nan, -1),
        "metadata": np.full(count, "", object),
        "user": text(job.user for job in jobs),
        "group": text(job.group for job in jobs),
        "queue": text(given or job.queue for given, job in zip(schedule.queue, jobs, strict=False)),
        "memory": np.array([job.memory for job in jobs], float),
        "warmup": (np.arange(count) < min(count - 1, int(warmup * count + 1e-9))).astype(np.int64),
        "backfilled": _overtook(start - boot_wait).astype(np.int64),
        "predicted_start": np.array(schedule.promised[:count], float),
        "wait_reason": text(schedule.wait_reason[:count]),
        "reject_reason": text(schedule.reject_reason[:count]),
        "predicted_run_time": np.where(np.isinf(prediction), np.nan, prediction),
        "eligible_time": np.array(schedule.eligible[:count], float),
        "recorded_start": submit + np.array([job.recorded_wait for job in jobs], float),
        "account": text(job.account for job in jobs),
        **{name: np.array([getattr(job, name) for job in jobs]) for name in _WHOLE_REQUESTS},
        "array": text(job.array for job in jobs),
        "recorded_run_time": np.array([job.run_time for job in jobs], float),
        **_only_if_stated(jobs, dependencies),
        "grace_time": np.array([job.grace for job in jobs], float),
        **({"boot_wait": boot_wait} if schedule.power_changes else {}),
    }


def _only_if_stated(jobs: list[JobRecord], dependencies: Dependencies) -> Table:
    """The rest of what a replay needs. A column is left out if no job has a value in it."""
    parents = [", ".join(name for name, _ in _names_of(p, jobs)) for p in dependencies.parents]
    of_child = dependencies.of_child
    held_until = np.array([job.eligible for job in jobs], float)
    texts = {
        "recorded_state": [job.recorded_state for job in jobs],
        "qos": [job.qos for job in jobs],
        "architecture": [job.architecture for job in jobs],
        "after": [", ".join(parents[n] for n in of_child.get(i, ())) for i in range(len(jobs))],
    }
    numbers = {
        "think_time": np.array([job.think_time for job in jobs], float),
        "min_nodes": np.array([job.min_nodes for job in jobs]),
        "exclusive": np.array([job.is_exclusive for job in jobs], np.int64),
        "nodes_for_priority": np.array([job.nodes_for_priority for job in jobs]),
    }
    return {
        **{name: text(cells) for name, cells in texts.items() if any(cells)},
        **{name: column for name, column in numbers.items() if column.any()},
        **({"held_until": _finite(held_until)} if np.isfinite(held_until).any() else {}),
    }


def _finite(column: Column) -> Column:
    return np.where(np.isfinite(column), column, np.nan)


def _names_of(parent: Parent, jobs: list[JobRecord]) -> list[tuple[str, float]]:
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


def priorities_table(jobs: list[JobRecord], schedule: Schedule) -> Table:
    rows: list[Row] = [
        {"job_id": jobs[index].id, **parts} for index, parts in sorted(schedule.priorities.items())
    ]
    return log_table(rows)


def lost_table(records: list[JobRecord], schedule: Schedule) -> Table:
    types = {"job_id": "text", "start": "number", "end": "number", "allocated_resources": "text"}
    return from_rows(types, [(records[job].id, *stay) for job, *stay, _ in schedule.lost])


def snapshot(trace: Trace, jobs: Table, machine: Machine, time: float) -> Table:
    """The queue once everything at that time has happened, as `predict` reads it."""
    rows = []
    for index in np.flatnonzero((jobs["submission_time"] <= time) & (jobs["finish_time"] > time)):
        job = trace.jobs[index]
        start, ranges = jobs["starting_time"][index], jobs["allocated_resources"][index]
        walltime = "unlimited" if job.estimate == np.inf else f"{job.estimate:.17g}"
        asked = job.size, job.memory, walltime, job.group
        shape = job.gpus, job.nodes
        if start <= time:
            counts = machine.per_host(parse_runs(ranges))
            hosts = " ".join(f"{machine.hosts[h].name}:{counts[h]}" for h in np.flatnonzero(counts))
            place = jobs["queue"][index], job.architecture, hosts, ranges
            rows.append((job.id, "running", job.submit, start, *asked, *place, *shape))
        else:
            state = "queued" if jobs["eligible_time"][index] <= time else "held"
            place = job.queue, job.architecture, "", ""
            rows.append((job.id, state, job.submit, np.nan, *asked, *place, *shape))
    types = {"id": "text", "state": "text", "submit": "number", "start": "number"}
    types |= {"cpus": "integer", "memory": "number"}
    texts = ("walltime", "group", "queue", "architecture", "hosts", "allocated_resources")
    return from_rows(
        types | dict.fromkeys(texts, "text") | {"gpus": "integer", "nodes": "integer"}, rows
    )


def _difference(later: Column, earlier: Column) -> Column:
    """Without the last digits, which only show that the two times were rounded."""
    difference = later - earlier
    rounded = np.round(difference, 6)
    return np.where(np.abs(rounded - difference) <= 2 * np.spacing(later), rounded, difference)


def _overtook(start: Column) -> Column:
    """Whether each job got its processors before one that was submitted earlier."""
    overtook: Column = is_before(start, np.fmax.accumulate(start))
    return overtook

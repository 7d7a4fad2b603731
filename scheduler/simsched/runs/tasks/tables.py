"""From the outcome of a simulation of tasks to its tables and metrics."""

from typing import Any

import numpy as np

from simsched.base.tables import Table, from_rows, select, text
from simsched.core.simulation import HostEvents
from simsched.core.tasks.estimates import MASTER
from simsched.core.tasks.matching import largest_capacity
from simsched.core.tasks.scenario import (
    ATTEMPT_COLUMNS,
    DECISION_COLUMNS,
    TasksOutcome,
    TasksScenario,
)
from simsched.core.tasks.storage import files_by_writer
from simsched.platform.capabilities import HELD, PARTS
from simsched.platform.model import Host
from simsched.results.metrics.tasks import allocation_curve, gpu_share_at_full_demand, task_metrics
from simsched.runs.undone_work import undone_in_tasks
from simsched.workload.tasks.model import Graph

# The times of --fill are made up, so only these metrics mean anything there.
_TIMELESS = ("tasks", "failed_tasks", "dropped_tasks", "peak_gpu_share", "gpu_share_at_full_demand")


def metrics_and_tables(
    plan: TasksScenario, outcome: TasksOutcome, events: HostEvents
) -> tuple[dict[str, Any], dict[str, Table]]:
    attempts = from_rows(ATTEMPT_COLUMNS, outcome.attempts)
    for name in ("cores", "gpus"):
        if not (attempts[name] % 1).any():
            attempts[name] = attempts[name].astype(np.int64)
    largest = largest_capacity(plan.resources, plan.resizes)
    capacity = {name: largest[row] / PARTS[row] for row, name in enumerate(HELD)}
    first_release, planned = plan.graph.first_release, outcome.planned_finish

    tables = _tables(plan, attempts, outcome, events)
    curve = None
    if plan.options.when_full == "drop":
        curve = allocation_curve(attempts, outcome.turns, capacity["gpus"].sum())
    if curve:
        tables["allocation"] = curve
    metrics = task_metrics(attempts, capacity, first_release) | {
        "bytes_fetched_again": _bytes_fetched_again(plan, attempts),
        "gpu_share_at_full_demand": gpu_share_at_full_demand(curve) if curve else None,
        "lower_bound": _lower_bound(plan.graph, attempts, plan.platform.workers),
        "planned_makespan": planned and planned - first_release,
    }
    metrics |= undone_in_tasks(plan.graph, attempts)
    if plan.options.fill:
        metrics = {name: value if name in _TIMELESS else None for name, value in metrics.items()}
    return metrics, tables


def _lower_bound(graph: Graph, attempts: Table, workers: list[Host]) -> float:
    """Over the attempts that finished, with the work that they drew."""
    done = select(attempts, attempts["state"] == "done")
    peaks = np.array([host.peak_speed for host in workers])
    total_speed = np.sum(peaks * [host.cores for host in workers])
    shortest = np.zeros(len(graph.tasks))
    shortest[done["task_id"]] = done["flops"] / done["cores"] / peaks.max()
    paths = shortest.tolist()
    if any(graph.predecessors):
        for task in graph.in_order():
            paths[task] += max([paths[p] for p, _ in graph.predecessors[task]], default=0)
    return float(max(*paths, done["flops"].sum() / total_speed))


def _bytes_fetched_again(plan: TasksScenario, attempts: Table) -> float:
    """Of the files that have names, the copies that a host fetched after its first."""
    if plan.options.reuse_files or not any(task.files for task in plan.graph.tasks):
        return 0
    done = select(attempts, attempts["state"] == "done")
    source = dict(zip(done["task_id"].tolist(), done["host"].tolist(), strict=True))
    master, workers = plan.platform.master, plan.platform.workers
    source[MASTER] = workers.index(master) if master in workers else MASTER
    supplied = select(attempts, ~np.isnan(attempts["inputs_arrived"]))
    fetched = [
        (file, host)
        for task, host in zip(supplied["task_id"].tolist(), supplied["host"].tolist(), strict=True)
        for writer, files in files_by_writer(plan.graph, task, named=True).items()
        for file in files
        if source[writer] != host and isinstance(file.name, str)
    ]
    return sum(f.size for f, _ in fetched) - sum(f.size for f, _ in dict.fromkeys(fetched))


def _tables(
    plan: TasksScenario, attempts: Table, outcome: TasksOutcome, events: HostEvents
) -> dict[str, Table]:
    graph, names = plan.graph, np.append(plan.resources["name"], "")
    ids = text(task.id for task in graph.tasks)
    releases = np.array([task.release for task in graph.tasks], float)
    named = {
        "task_id": ids[attempts["task_id"]],
        "host": names[attempts["host"]],
        "release": releases[attempts["task_id"]],
    }
    if outcome.planned_starts:
        named["planned_start"] = np.array(outcome.planned_starts)[attempts["task_id"]]
    last = {name: attempts[name] for name in ("gpu_ids", "gpu_model", "boot_wait")}
    first = {name: column for name, column in attempts.items() if name not in last}
    if not events.power_changes:
        del last["boot_wait"]
    edges = [(ids[p], ids[task], n) for task, ps in enumerate(graph.predecessors) for p, n in ps]
    tables = {
        "tasks": first | named | last,
        "edges": from_rows({"predecessor": "text", "successor": "text", "bytes": "number"}, edges),
    }
    if plan.resizes:
        columns = {"time": "number", "host": "text", "resource": "text", "capacity": "number"}
        rows = [(r.time, names[r.host], HELD[r.resource], r.capacity) for r in plan.resizes]
        tables["resizes"] = from_rows(columns, rows)
    if outcome.decisions is not None:
        tables["decisions"] = from_rows(DECISION_COLUMNS, outcome.decisions)
    return tables

"""The metrics of a batch run, from its table of jobs."""

from typing import Any

import numpy as np

from simsched.base.columns import Column, mean
from simsched.base.instants import same_instant
from simsched.base.tables import Table, select
from simsched.platform.topology import Topology
from simsched.results.metrics.topology import topology_metrics


def batch_metrics(
    jobs: Table, processors: int, topology: Topology, slowdown_bound: float, p: float
) -> dict[str, Any]:
    measured = select(jobs, jobs["warmup"] == 0)
    states = measured["final_state"]
    ran = select(measured, states != "REJECTED")
    completed = np.sum(states == "COMPLETED_SUCCESSFULLY")
    killed = (states == "COMPLETED_WALLTIME_REACHED") | (states == "COMPLETED_KILLED")
    counts = {
        "jobs": len(states),
        "completed_jobs": completed,
        "killed_jobs": np.sum(killed),
        "failed_jobs": np.sum(states == "COMPLETED_FAILED"),
        "rejected_jobs": np.sum(states == "REJECTED"),
        "warmup_jobs": np.sum(jobs["warmup"]),
        "success_rate": completed / len(states),
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        times = _times(ran, jobs, processors, slowdown_bound, p)
    sizes = ran["requested_number_of_resources"]
    places = topology_metrics(ran["allocated_resources"], sizes, topology)
    return counts | times | places | _prediction_errors(ran) | _against_the_record(ran)


def _prediction_errors(ran: Table) -> dict[str, Any]:
    errors = np.abs(ran["starting_time"] - ran["predicted_start"])
    errors = errors[~np.isnan(errors)]
    return {
        "mean_prediction_error": mean(errors),
        "max_prediction_error": errors.max() if len(errors) else None,
        "exact_predictions": mean(same_instant(errors, 0)),
    }


def _against_the_record(ran: Table) -> dict[str, Any]:
    known = select(ran, ~np.isnan(ran["recorded_start"]))
    waits, recorded = known["waiting_time"], known["recorded_start"] - known["submission_time"]
    ranks = [_ranks(each.round(6)) for each in (waits, recorded)]
    both_vary = len(waits) > 1 and all(map(np.ptp, ranks))
    return {
        "recorded_mean_wait": mean(recorded),
        "mean_start_error": mean(np.abs(waits - recorded)),
        "wait_rank_correlation": np.corrcoef(ranks[0], ranks[1])[0, 1] if both_vary else None,
    }


def _ranks(values: Column) -> Column:
    """Ties share the mean of their places. Importing scipy for this would slow every run."""
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Column = (counts.cumsum() - (counts - 1) / 2)[kinds]
    return ranks


def _times(
    ran: Table, jobs: Table, processors: int, slowdown_bound: float, p: float
) -> dict[str, Any]:
    if len(ran["job_id"]) == 0:  # every figure is then undefined
        ran = {name: np.array([np.nan]) for name in ran}
    size, run = ran["requested_number_of_resources"], ran["execution_time"]
    wait, flow = ran["waiting_time"], ran["turnaround_time"]
    slowdown = flow / np.maximum(run, slowdown_bound)
    bounded = np.maximum(1, slowdown)
    last_finish = ran["finish_time"].max()
    first_submit = ran["submission_time"].min()
    makespan = last_finish - first_submit
    work = np.sum(size * run) + _warmup_work(jobs, first_submit, last_finish)
    log_size = np.where(size == 1, 1, np.log(size))
    return {
        "last_finish": last_finish,
        "makespan": makespan,
        "utilization": work / (processors * makespan),
        "mean_wait": wait.mean(),
        "max_wait": wait.max(),
        "mean_wait_ratio": mean((wait / run)[run > 0]),
        "mean_run_time": run.mean(),
        **_spread("flow_time", flow, p),
        **_spread("bounded_slowdown", bounded, p),
        "sum_slowdown_per_sqrt_size": np.maximum(1, slowdown / np.sqrt(size)).sum(),
        "sum_slowdown_per_log_size": np.maximum(1, slowdown / log_size).sum(),
    }


def _warmup_work(jobs: Table, since: float, until: float) -> float:
    """The processor-seconds that warm-up jobs use inside the measured span."""
    warmup = select(jobs, jobs["warmup"] == 1)
    start, finish = (warmup[name].clip(since, until) for name in ("starting_time", "finish_time"))
    return float(np.nansum(warmup["requested_number_of_resources"] * (finish - start)))


def _spread(name: str, values: Column, p: float) -> dict[str, Any]:
    scale = values.max() or 1  # keeps a large p from overflowing
    return {
        f"mean_{name}": values.mean(),
        f"max_{name}": values.max(),
        f"sum_{name}": values.sum(),
        f"{name}_pnorm": scale * np.sum((values / scale) ** p) ** (1 / p),
    }

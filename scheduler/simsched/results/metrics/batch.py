"""The metrics of a batch run, and its totals by account and by user, from its table of jobs."""

from typing import Any

import numpy as np

from simsched.base.instants import same_instant
from simsched.base.tables import Column, Table, mean, select, text
from simsched.platform.topology import Level, Topology, levels_of
from simsched.results.ranges import Ranges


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
    places = _topology_metrics(ran["allocated_resources"], sizes, topology)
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
    waits = known["waiting_time"]
    recorded = known["recorded_start"] - known["submission_time"]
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
    size = ran["requested_number_of_resources"]
    run = ran["execution_time"]
    wait = ran["waiting_time"]
    flow = ran["turnaround_time"]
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


def _blocks_touched(runs: Ranges, level: Level) -> Column:
    block_of = level.block_of
    if (np.diff(block_of) < 0).any():  # some block is not one range of numbers
        spans = [block_of[a : b + 1] for a, b in zip(runs.first, runs.last, strict=True)]
        jobs = (spans[at : at + n] for at, n in zip(runs.offsets, runs.counts, strict=True))
        return np.array([len(np.unique(np.concatenate(job))) for job in jobs])
    low, high = block_of[runs.first], block_of[runs.last]
    counted_already = low == np.roll(high, 1)
    counted_already[runs.offsets] = False
    touched: Column = np.add.reduceat(high - low + 1 - counted_already, runs.offsets)
    return touched


def _topology_metrics(allocations: Column, sizes: Column, topology: Topology) -> dict[str, Any]:
    """How close together each job's processors were."""
    levels = levels_of(topology)
    runs = Ranges(allocations)
    last_processor = len(levels[0].block_of) - 1
    wraps = (runs.first[runs.offsets] == 0) & (
        runs.last[runs.offsets + runs.counts - 1] == last_processor
    )
    pieces = np.where((runs.counts == 2) & wraps, 1, runs.counts)
    touched = [_blocks_touched(runs, level) for level in levels]
    locality = touched[0] / np.ceil(sizes / levels[0].largest)
    level = 1 + np.sum([count > 1 for count in touched], axis=0)
    best = 1 + np.searchsorted([level.largest for level in levels], sizes)
    return {
        "contiguity_factor": mean(pieces),
        "contiguous_jobs": np.sum(pieces == 1),
        "locality_factor": mean(locality),
        "local_jobs": np.sum(locality == 1),
        "level_factor": mean(level / best),
    }


def usage_tables(jobs: Table) -> dict[str, Table]:
    """Over the measured jobs that ran. A workload that names no accounts gets no such table."""
    ran = select(jobs, (jobs["warmup"] == 0) & (jobs["final_state"] != "REJECTED"))
    return {f"{by}s": totals_by(by, ran[by], ran) for by in ("account", "user") if any(ran[by])}


def totals_by(heading: str, names: Column, ran: Table) -> Table:
    """`names` has the group of each job."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    group = np.array([numbers[name] for name in names], int)
    waits = ran["waiting_time"]
    recorded = ran["recorded_start"] - ran["submission_time"]
    counts = np.bincount(group)
    longest = np.zeros(len(numbers))
    np.maximum.at(longest, group, waits)
    used = np.bincount(group, ran["requested_number_of_resources"] * ran["execution_time"])
    with np.errstate(invalid="ignore"):
        return {
            heading: text(numbers),
            "jobs": counts,
            "mean_wait": np.bincount(group, waits) / counts,
            "max_wait": longest,
            "recorded_mean_wait": np.bincount(group, np.nan_to_num(recorded))
            / np.bincount(group, ~np.isnan(recorded)),
            "cpu_seconds": used,
            "share_of_usage": used / used.sum(),
            "gpu_seconds": np.bincount(group, ran["gpus"] * ran["execution_time"]),
        }

"""The audit of sleep and energy: nothing runs on a sleeping host, and the accounts add up."""

import math
from collections.abc import Iterator

import numpy as np

from simsched.base.tables import Column, Ints, places_of, select
from simsched.check.batch import attempt_names
from simsched.check.findings import TOLERANCE
from simsched.results.attempts import batch_attempts
from simsched.results.energy import ACCOUNTS, STATES, not_awake
from simsched.results.ranges import Ranges, firsts_of
from simsched.results.result import ResultData


def energy_faults(result: ResultData) -> Iterator[str]:
    if "power_states" in result.tables:
        yield from _work_while_not_awake(result)
    if result.metrics["energy"] is not None:
        yield from _account_faults(result)


def _work(result: ResultData) -> tuple[Column, Ints, Column, Column]:
    """Names, hosts, starts and finishes, with an entry for each host of an attempt."""
    if result.kind == "tasks":
        tasks = result.tasks
        host = places_of(tasks["host"], result.hosts["host"])
        return "task " + tasks["task_id"], host, tasks["start"], tasks["finish"]
    attempts = batch_attempts(result)
    ran = select(attempts, attempts["allocated_resources"] != "")
    row, host, _ = Ranges(ran["allocated_resources"]).on_hosts(firsts_of(result.hosts))
    return attempt_names(ran)[row], host, ran["start"][row], ran["finish"][row]


def _work_while_not_awake(result: ResultData) -> Iterator[str]:
    names, host, start, finish = _work(result)
    off = not_awake(result.power_states, firsts_of(result.hosts))
    by_host = np.argsort(host, kind="stable")
    rows = np.arange(len(result.hosts["host"]) + 1)
    work_from, off_from = np.searchsorted(host[by_host], rows), np.searchsorted(off.host, rows)
    for row, host_name in enumerate(result.hosts["host"]):
        work = by_host[work_from[row] : work_from[row + 1]]
        first = off_from[row]
        # A host's stretches do not overlap, so only the last to begin before the finish can clash.
        begun = np.searchsorted(off.start[first : off_from[row + 1]], finish[work] - TOLERANCE)
        work = work[begun > 0]
        last = first + begun[begun > 0] - 1
        clashes = (start[work] + TOLERANCE < off.end[last]) & (start[work] < finish[work])
        for each, stretch in zip(work[clashes], last[clashes], strict=True):
            state = off.state[stretch].replace("_", " ")
            yield f"{names[each]} runs while {host_name} is {state}, from {off.start[stretch]:.15g}"


def _has_work_outside_the_makespan(result: ResultData) -> bool:
    """Warm-up jobs and reserved stages are billed in full, though only the makespan is metered."""
    return result.kind == "batch" and bool(result.jobs["warmup"].any() or "stages" in result.tables)


def _account_faults(result: ResultData) -> Iterator[str]:
    metrics = result.metrics
    power = result.power
    billed = sum(np.nansum(table.get("consumed_energy", ())) for table in result.tables.values())
    if _has_work_outside_the_makespan(result):
        billed = min(billed, metrics["energy_work"])  # more is right, but less never is
    sums = [
        ("the four accounts", "energy", sum(metrics[name] for name in ACCOUNTS)),
        ("the hosts in hosts.csv", "energy", np.nansum(result.hosts["energy"])),
        ("the steps of power.csv", "energy", power["watts"][:-1] @ np.diff(power["time"])),
        ("the rows' consumed_energy", "energy_work", billed),
    ]
    # power.csv leaves out steps that are shorter than an instant.
    slack = TOLERANCE * (1 + metrics["peak_power"]) * len(power["time"])
    for parts, whole, joules in sums:
        if not math.isclose(joules, metrics[whole], rel_tol=1e-7, abs_tol=slack):
            yield f"{parts} add up to {joules:.12g} J, but {whole} is {metrics[whole]:.12g} J"
    counted = np.sum([power[state] for state in STATES], axis=0)
    hosts = len(result.hosts["host"])
    for row in np.flatnonzero(counted[:-1] != hosts)[:1]:
        yield f"power.csv counts {counted[row]} of the {hosts} hosts at {power['time'][row]:.15g}"

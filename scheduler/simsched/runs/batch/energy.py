"""Which cores the jobs of a batch run held, and which of them computed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.instants import is_before
from simsched.base.processors import parse_runs
from simsched.base.tables import Table, from_rows, select, text
from simsched.core.batch.jobs import BatchPlan, Schedule
from simsched.results.energy.meter import Activity, Energy, Spans
from simsched.results.ranges import Ranges
from simsched.runs.energy import HostHistory, SpeedCurve

_PAIRS_AT_ONCE = 500_000  # of a job and one of its hosts


def batch_history(plan: BatchPlan, schedule: Schedule) -> HostHistory:
    window = plan.first_arrival, np.nanmax([plan.first_arrival, *schedule.finish])
    return HostHistory(
        plan.machine,
        plan.origin,
        window,
        schedule.outages,
        schedule.speed_readings,
        schedule.power_changes,
    )


def batch_energy(
    plan: BatchPlan, schedule: Schedule, history: HostHistory, span: tuple[float, float]
) -> Energy | None:
    """The owners are the jobs, and then the reserved stages. Each is billed for its whole run."""
    if not plan.platform.has_wattages:
        return None
    curves = history.speed_curves()
    whole = history.measure(_activities(plan, schedule, curves), plan.size)
    if span == history.window:
        return whole
    in_span = replace(history, window=span).measure(_activities(plan, schedule, curves), plan.size)
    return in_span._replace(of_owners=whole.of_owners)


def measured_span(jobs: Table, history: HostHistory) -> tuple[float, float]:
    """That of the makespan, which leaves out the warm-up, rejected jobs and reservations."""
    ran = select(jobs, (jobs["warmup"] == 0) & (jobs["final_state"] != "REJECTED"))
    if len(ran["job_id"]) == 0:
        return history.window[0], history.window[0]
    return ran["submission_time"].min(), ran["finish_time"].max()


def _activities(
    plan: BatchPlan, schedule: Schedule, speed_curves: Mapping[int, SpeedCurve]
) -> Iterator[Activity]:
    machine, attempts = plan.machine, _attempts(plan, schedule)
    ranges, firsts = Ranges(attempts["processors"]), np.array(machine.firsts)
    cores_of_a_processor = np.array([host.cores for host in machine.hosts]) / machine.widths
    slowness = np.array([plan.reference_speed / h.speed * h.slowdown for h in machine.hosts])
    throttled = Spans(*from_rows(_PART_COLUMNS, schedule.parallel_parts).values())
    pairs = (ranges.last - ranges.first).sum() / machine.widths.mean() + len(ranges.first)
    hosts_at_once = int(np.ceil(len(machine.hosts) * _PAIRS_AT_ONCE / max(1, pairs)))
    for first in range(0, len(machine.hosts), hosts_at_once):
        hosts = range(first, min(first + hosts_at_once, len(machine.hosts)))
        attempt, host, processors = ranges.on_hosts(firsts[first : hosts.stop + 1])
        host += first
        start, finish = attempts["start"][attempt], attempts["finish"][attempt]
        held = Spans(host, start, finish, processors * cores_of_a_processor[host])
        end = _ends_of_work(host, start, attempts["work"][attempt] * slowness[host], speed_curves)
        done_early = held._replace(start=np.where(is_before(end, finish), end, finish))
        yield Activity(hosts, attempts["row"][attempt], held, done_early, throttled)


_PART_COLUMNS = {"host": "integer", "start": "number", "end": "number", "cores": "number"}


def _attempts(plan: BatchPlan, schedule: Schedule) -> Table:
    """Lost ones too. `work` is what each processor had to do, in seconds at the reference speed."""
    lost = [attempt for attempt in schedule.lost if attempt[2] != schedule.finish[attempt[0]]]
    rows, starts, finishes, processors, _ = zip(*lost, strict=True) if lost else [()] * 5
    attempts = {
        "row": np.array([*range(plan.size), *rows]),
        "start": np.array([*schedule.start, *starts]),
        "finish": np.array([*schedule.finish, *finishes]),
        "processors": text([*schedule.processors, *processors]),
    }
    attempts = select(attempts, attempts["start"] < attempts["finish"])
    records = [*plan.jobs, *(record for record, _ in plan.stages)]
    work = np.array([0.0 if each.profile else each.run_time for each in records])[attempts["row"]]
    if plan.penalty:
        penalties = [plan.penalty(parse_runs(ranges)) for ranges in attempts["processors"]]
        work *= np.where(attempts["row"] < len(plan.jobs), penalties, 1)
    return attempts | {"work": work}


def _ends_of_work(
    host: Ints, start: Column, seconds: Column, speed_curves: Mapping[int, SpeedCurve]
) -> Column:
    """When each host is done with work that takes these seconds at its nominal speed."""
    end: Column = start + seconds
    for number, (times, shares) in speed_curves.items():
        its = np.flatnonzero(host == number)
        done = np.append(0, np.cumsum(np.maximum(shares, 1e-9) * np.diff(times)))
        end[its] = np.interp(np.interp(start[its], times, done) + seconds[its], done, times)
    return np.maximum(start, end)

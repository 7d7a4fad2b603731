"""The page of a batch run."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.tables import Table, places_of, row_count, select, text
from simsched.explain.job import JobStories, overtaking_is_backfilling
from simsched.report.chart import BLUE, GREEN, ORANGE, PURPLE, RED, WINE
from simsched.report.contents import Contents
from simsched.report.gantt import Gantt, Rows, boxes
from simsched.report.hosts import HOST_KINDS, down_series, flags_at, host_boxes, power_charts
from simsched.report.levels import Levels, Series
from simsched.report.listing import Field, Listing
from simsched.report.replay import replay_charts
from simsched.report.timeline import Clock
from simsched.report.waits import waits_by_size
from simsched.results.ranges import Ranges, firsts_of
from simsched.results.result import ResultData

_LOST, _PASSED = "lost run", "ahead of an earlier job"
_KINDS = {
    **{"in turn": BLUE, "backfilled": GREEN, _PASSED: GREEN, "killed or failed": RED},
    **{_LOST: WINE, "reserved": PURPLE},
}
_OUTCOMES = {
    "COMPLETED_SUCCESSFULLY": "completed",
    "COMPLETED_FAILED": "failed",
    "COMPLETED_WALLTIME_REACHED": "killed at its limit",
    "COMPLETED_KILLED": "killed",
    "REJECTED": "rejected",
}


def batch_contents(result: ResultData, since: float | None, until: float | None) -> Contents:
    numbered = result.jobs | {"row": np.arange(row_count(result.jobs))}
    jobs = select(numbered, ~np.isnan(numbered["starting_time"]))
    if not row_count(jobs):
        return Contents([], Clock(0, 1, 0), [_listing(result)])
    stages, lost = result.tables.get("stages"), _lost_runs(result)
    first, last = jobs["submission_time"].min(), jobs["finish_time"].max()
    if stages and row_count(stages):
        first, last = min(first, stages["start"].min()), max(last, stages["end"].max())
    clock = Clock.over(first, last, since, until)
    measured = select(jobs, jobs["warmup"] == 0)
    if result.metrics["warmup_jobs"]:
        clock = replace(clock, warmup_end=measured["submission_time"].min(initial=last))

    firsts = firsts_of(result.hosts)
    out_of_turn = "backfilled" if overtaking_is_backfilling(result) else _PASSED
    parts = [*_work_boxes(jobs, lost, stages, out_of_turn), *host_boxes(result, firsts, clock)]
    rows = Rows("Processor", int(firsts[-1]))
    # Until its last start a job counts as waiting, but not while it had a run that was lost.
    waiting = Series(
        ORANGE,
        np.append(jobs["submission_time"], lost["start"]),
        np.append(jobs["starting_time"], lost["end"]),
        np.repeat([1, -1], [row_count(jobs), row_count(lost)]),
    )
    in_use = _in_use(jobs, lost, stages) | down_series(result, np.diff(firsts), clock)
    sizes = measured["requested_number_of_resources"]
    charts = [
        Gantt(parts, rows, clock, _KINDS | HOST_KINDS, flags_at(result, firsts)),
        Levels("utilization", "Utilization", clock, "Processors", in_use, whole=rows.size),
        Levels("queue", "Queue", clock, "Jobs waiting", {"waiting": waiting}),
        *power_charts(result, clock),
    ]
    by_size = waits_by_size("job", "Processors", sizes, measured["waiting_time"])
    return Contents([*charts, by_size, *replay_charts(measured)], clock, [_listing(result)])


def _lost_runs(result: ResultData) -> Table:
    """Those of jobs that then ran again. Any other is the job's own row in jobs.csv."""
    lost = result.lost
    rows = places_of(lost["job_id"], result.jobs["job_id"])  # a reserved stage has none
    ran_again = (rows >= 0) & (lost["start"] < result.jobs["starting_time"][rows])
    return select(lost | {"row": rows}, ran_again)


def _work_boxes(
    jobs: Table, lost: Table, stages: Table | None, out_of_turn: str
) -> Iterator[Table]:
    kinds = text(["in turn", out_of_turn, "killed or failed"])
    kind = kinds[np.where(jobs["success"] == 1, jobs["backfilled"], 2)]
    row, low, high = _runs(jobs)
    start, finish = jobs["starting_time"][row], jobs["finish_time"][row]
    yield boxes(start, finish, low, high, kind[row], jobs["row"][row])
    row, low, high = _runs(lost)
    yield boxes(lost["start"][row], lost["end"][row], low, high, _LOST, lost["row"][row])
    if stages:
        row, low, high = _runs(stages)
        start, end = stages["start"][row], stages["end"][row]
        yield boxes(start, end, low, high, "reserved", label=stages["id"][row])


def _runs(table: Table) -> tuple[Ints, Ints, Ints]:
    """For each run of processors: its row in the table, its first, and one past its last."""
    ranges = Ranges(table["allocated_resources"])
    return np.repeat(np.arange(row_count(table)), ranges.counts), ranges.first, ranges.last + 1


def _in_use(jobs: Table, lost: Table, stages: Table | None) -> dict[str, Series]:
    sizes = jobs["requested_number_of_resources"]
    series = {"jobs": Series(BLUE, jobs["starting_time"], jobs["finish_time"], sizes)}
    for name, table in ((_LOST, lost), ("reserved", stages)):
        if table and row_count(table):
            row, low, high = _runs(table)
            series[name] = Series(_KINDS[name], table["start"][row], table["end"][row], high - low)
    return series


def _listing(result: ResultData) -> Listing:
    jobs = result.jobs
    fields = {
        "job": Field(jobs["job_id"]),
        "size": Field(jobs["requested_number_of_resources"], "number"),
        "waited": Field(jobs["waiting_time"], "duration", "wait"),
        "ran": Field(jobs["execution_time"], "duration", "run"),
        "submitted": Field(jobs["submission_time"], "moment", "since"),
        "outcome": Field(_outcomes(jobs)),
        **{name: Field(jobs[name]) for name in ("user", "account", "queue") if _varies(jobs, name)},
    }
    if "power" in result.tables:
        fields["energy"] = Field(jobs["consumed_energy"], "J")
    return Listing("job", fields, ("job",), "waited", JobStories(result))


def _varies(jobs: Table, column: str) -> bool:
    return len(set(jobs.get(column, ()))) > 1


def _outcomes(jobs: Table) -> Column:
    outcomes = text(map(_OUTCOMES.__getitem__, jobs["final_state"]))
    outcomes[jobs["warmup"] == 1] += ", in the warm-up"
    return outcomes

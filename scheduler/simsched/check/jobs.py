"""The audit of a Batsim-style table of jobs."""

import math
from collections import Counter
from collections.abc import Iterator
from heapq import heappop, heappush
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.bounds import MAX_PROCESSORS
from simsched.base.processors import NO_PROCESSORS, ProcessorSet, parse_runs
from simsched.check.findings import TOLERANCE
from simsched.check.holdings import Holding, Hosts, overloads
from simsched.files.csvfile import Row, Sheet
from simsched.files.disk import read_text
from simsched.results.ranges import RANGES

_COLUMNS = {
    "job_id": (),
    "submission_time": (),
    "requested_number_of_resources": ("requested_number_of_processors",),
    "starting_time": (),
    "finish_time": (),
    "allocated_resources": ("allocated_processors",),
    "requested_time": (),
    "execution_time": (),
    "final_state": (),
    "workload_name": (),
    "memory": (),
    "grace_time": (),
}
_signed = units.signed(units.number)
_REQUIRED = tuple(_COLUMNS)[:6]


class Stay(NamedTuple):
    """Somebody on some processors."""

    start: float
    finish: float
    name: str
    ranges: str


class CheckedJob(NamedTuple):
    stay: Stay
    identity: tuple[str, str]
    submit: float
    size: int
    limit: float
    duration: float
    rejected: bool
    memory: float


def read_jobs(path: Path) -> list[CheckedJob]:
    return [_job(row) for row in Sheet(path, read_text(path), _COLUMNS, _REQUIRED)]


def _job(row: Row) -> CheckedJob:
    def time(column: str, default: float | None = math.nan) -> float:
        return row.value(column, _signed, default)

    name, ranges = row.text("job_id").removeprefix("'"), row.text("allocated_resources")
    if not RANGES.fullmatch(ranges):
        raise row.fault(f"cannot read the processors {ranges!r}; expected ranges, as in 0-3 7")
    stay = Stay(time("starting_time"), time("finish_time"), f"job {name}", ranges)
    size, limit = row.value("requested_number_of_resources", units.whole), time("requested_time")
    state = row.text("final_state")
    return CheckedJob(
        stay,
        (row.text("workload_name"), name),
        time("submission_time", None),
        size,
        limit + time("grace_time", 0.0) if limit > 0 else math.inf,
        time("execution_time"),
        state == "REJECTED" or (not state and not ranges and math.isnan(stay.start)),
        time("memory", 0.0),
    )


def job_faults(
    jobs: list[CheckedJob], processors: int | None = None, *, may_overrun: bool = False
) -> Iterator[str]:
    for (_, name), rows in Counter(job.identity for job in jobs).items():
        if rows > 1:
            yield f"job {name} has {rows} rows"
    for job in jobs:
        for fault in _faults_of(job, processors or MAX_PROCESSORS, may_overrun):
            yield f"{job.stay.name} {fault}"


def _faults_of(job: CheckedJob, processors: int, may_overrun: bool) -> Iterator[str]:
    start, finish, _, ranges = job.stay
    if job.rejected:
        if ranges:
            yield f"is rejected, yet has processors {ranges}"
        return
    if math.isnan(start + finish):
        yield "has no start or no finish, yet is not rejected"
        return
    if start < job.submit - TOLERANCE:
        yield f"starts at {start:.15g}, before its submission at {job.submit:.15g}"
    if finish < start - TOLERANCE:
        yield f"finishes at {finish:.15g}, before its start at {start:.15g}"
    if finish - start > job.limit + TOLERANCE and not may_overrun:
        yield f"overruns its time limit of {job.limit:.15g} s: it runs {finish - start:.15g} s"
    if abs(finish - start - job.duration) > TOLERANCE:
        yield f"has an execution time of {job.duration:.15g} s, but runs {finish - start:.15g} s"
    given = parse_runs(ranges)
    if len(given) != job.size:
        yield f"has the wrong size: it asked for {job.size} processors and got {len(given)}"
    if given and (highest := given.runs()[-1][-1]) >= processors:
        yield f"has processor {highest}, but the machine has only {processors}"


def overlaps(stays: list[Stay]) -> Iterator[str]:
    present: list[tuple[float, str, int, ProcessorSet]] = []  # a heap, by finish
    busy, tangled = NO_PROCESSORS, False
    lasting = sorted(stay for stay in stays if stay.finish - stay.start > TOLERANCE)
    for number, stay in enumerate(lasting):
        while present and present[0][0] <= stay.start + TOLERANCE:
            busy -= heappop(present)[-1]
        own = parse_runs(stay.ranges)
        # After one clash, `busy` no longer tells who is present, so compare with everyone.
        if tangled or busy & own:
            tangled = True
            for _, other, _, theirs in present:
                if both := own & theirs:
                    yield f"{other} and {stay.name} both use processors {both} at {stay.start:.15g}"
        busy |= own
        heappush(present, (stay.finish, stay.name, number, own))


def memory_faults(holders: list[tuple[Stay, float]], hosts: Hosts) -> Iterator[str]:
    """Each holder's memory is spread evenly over its processors."""
    holdings = []
    for stay, memory in holders:
        if memory:
            counts = hosts.counts(stay.ranges)
            each = memory // max(1, sum(counts.values()))
            holdings += [
                Holding(stay.name, stay.start, stay.finish, host, count * each)
                for host, count in counts.items()
            ]
    for over in overloads(holdings, hosts.capacities("memory")):
        yield f"{over.holder} puts {over.place} over its memory at {over.start:.15g}"

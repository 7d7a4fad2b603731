"""Slurm's accounting, as `sacct --parsable2` prints it."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from simsched.common import units
from simsched.common.csvfile import key
from simsched.common.errors import InputError, located
from simsched.common.notes import counted, note, note_unused
from simsched.common.times import Calendar, could_be_serial_dates, duration
from simsched.workload.batch.jobs import JobRecord, Trace
from simsched.workload.batch.sacct_rows import Header, Record, records, unclear
from simsched.workload.batch.submit_line import SubmitLine, parents_in, read_submit_line
from simsched.workload.batch.table import refuse_durations_in_days, refuse_mixed_clocks

_NOTHING = ("", "unknown", "none", "partition_limit", "invalid")
_UNFINISHED = ("RUNNING", "SUSPENDED")
_SIZES = ("ncpus", "alloccpus", "reqcpus")
_NODES = ("nnodes", "allocnodes", "reqnodes")
_USED = {
    *("", "jobid", "jobidraw", "submit", "start", "end", "elapsed", "elapsedraw", "suspended"),
    *("timelimit", "timelimitraw", "state", "user", "group", "account", "partition"),
    *(*_SIZES, "reqmem", "alloctres", "reqtres", *_NODES, "eligible", "qos", "submitline"),
}
_USED_TRES = ("cpu", "mem", "node", "gres/gpu", "billing", "energy")
_PER_CPU_FLAG = 2**31  # some versions of sacct leave this bit in the number


def read_sacct(path: Path, text: str, columns: Sequence[str] | None) -> Trace:
    trace, calendar = Trace(str(path), []), Calendar(text)
    known_names = cache(lambda: _names_in_clear_rows(records(path, text, columns)))
    headers: dict[Header, None] = {}
    other_resources: dict[str, str] = {}
    for record in records(path, text, columns):
        headers[record.header] = None
        with located(f"{path}, line {record.line}"):
            row, job = _best_reading(record, calendar, known_names)
        if isinstance(job, str):
            trace.skipped[job] += 1
        else:
            trace.jobs.append(job)
            other_resources |= row.asked | row.given
    _check_dates(trace)
    _join_heterogeneous_jobs(trace)
    _undo_the_throttles_delays(trace)

    headings = [name for header in headers for name in header.headings]
    unused = [name for name in headings if key(name) not in _USED]
    others = [name for name in other_resources if name.partition(":")[0] not in _USED_TRES]
    note_unused(path, "columns", [*unused, *(f"{name} in the TRES" for name in others)])
    return trace


class _Row:
    def __init__(self, cells: dict[str, str], calendar: Calendar) -> None:
        self._columns = cells.keys()
        self._cells = {name: cell for name, cell in cells.items() if cell.lower() not in _NOTHING}
        self._calendar = calendar
        self.given, self.asked = self._resources("alloctres"), self._resources("reqtres")

    def job(self) -> JobRecord | str:
        """The job, or why the row is not one."""
        cells = self._cells
        name = cells.get("jobid") or cells.get("jobidraw", "")
        if "." in name:
            return "a step, not a job"
        if self._is_blank("start"):
            return "a job that never started"
        if cells.get("state", "").upper().startswith(_UNFINISHED) or self._is_blank("end"):
            return "a job that had not ended"
        if "submit" not in cells:
            return "no submit time"
        if (run_time := self._run_time()) <= 0:
            return "no run time"
        if not (size := self._size()):
            return "no size"
        limit = self._first(_duration, "timelimit") or self._first(_minutes, "timelimitraw")
        job = JobRecord(
            name,
            self._time("submit"),
            size,
            run_time,
            limit or math.inf,
            cells.get("user", ""),
            cells.get("group") or cells.get("account", ""),
            cells.get("partition", ""),
            self._memory(size),
            account=cells.get("account", ""),
            qos=cells.get("qos", ""),
            gpus=self._gpus(),
            raw_id=cells.get("jobidraw", ""),
            array=name.partition("_")[0] if "_" in name else "",
            timed_out=cells.get("state", "").upper().startswith("TIMEOUT"),
        )
        if "eligible" in cells:
            job.eligible = self._time("eligible")
        if "start" in cells and (wait := self._time("start") - job.submit) >= 0:
            job.recorded_wait = wait
        self._add_what_was_asked(job, read_submit_line(cells.get("submitline", "")))
        return job

    def _add_what_was_asked(self, job: JobRecord, asked: SubmitLine) -> None:
        """A script's #SBATCH lines are not in SubmitLine, so NNodes must often stand in."""
        used = int(self._stated_nodes())
        if asked.nodes and (not used or used in asked.nodes):
            job.nodes = min(job.size, used or asked.nodes[0])
        elif asked.is_exclusive:
            job.nodes = min(job.size, used)
        elif job.gpus or (used == 1 and not asked.counts_tasks):
            job.max_nodes = used
        job.throttle = asked.throttle if job.array else 0
        if asked.dependency:
            if parents := parents_in(asked.dependency, job.id.partition("_")[2]):
                job.after = parents
                job.eligible = job.eligible if asked.has_a_begin_time else -math.inf
            else:
                note(
                    "A dependency on a start, on any one of several jobs, or on a singleton "
                    "is not replayed. Such a job waits for its recorded Eligible."
                )

    def _gpus(self) -> int:
        """Slurm lists the total, and may list each type beside it."""
        listed = self.given if any("gres/gpu" in name for name in self.given) else self.asked
        of_a_type = sum(_count(n) for name, n in listed.items() if name.startswith("gres/gpu:"))
        return int(_count(listed["gres/gpu"]) if "gres/gpu" in listed else of_a_type)

    def _resources(self, column: str) -> dict[str, str]:
        """From a list of trackable resources (TRES), such as cpu=2,mem=4G."""
        items = [item.partition("=") for item in self._cells.get(column, "").split(",") if item]
        if not all(equals for _, equals, _ in items):
            raise InputError(f"{column}: cannot read {self._cells[column]!r}; expected cpu=2,...")
        return {name: amount for name, _, amount in items}

    def _is_blank(self, column: str) -> bool:
        return column in self._columns and column not in self._cells

    def _first(self, convert: Callable[[str], float], *columns: str) -> float:
        """The first of these columns that is not empty or 0."""
        for column in columns:
            if column in self._cells:
                with located(column):
                    if amount := convert(self._cells[column]):
                        return amount
        return 0

    def _time(self, column: str) -> float:
        return self._first(self._calendar.moment, column)

    def _run_time(self) -> float:
        if self._cells.keys() & {"elapsed", "elapsedraw"} or "end" not in self._cells:
            return self._first(_duration, "elapsed", "elapsedraw")
        if "start" not in self._cells:
            raise InputError("End needs Start beside it; add Elapsed to sacct's --format")
        return self._time("end") - self._time("start") - self._first(_duration, "suspended")

    def _size(self) -> int:
        listed = self.asked | self.given
        return int(self._first(_count, *_SIZES) or _count(listed.get("cpu", "0")))

    def _memory(self, cpus: int) -> float:
        """What it was given, or else what it asked for."""
        stated = self.given.get("mem"), self._cells.get("reqmem"), self.asked.get("mem")
        for text in filter(None, stated):
            if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc?]?)", text)):
                raise InputError(f"cannot read {text!r}; expected memory, as in 4000M, 4Gn or 2Gc")
            mebibytes = float(match[1]) * 1024.0 ** ("KMGTP".index(match[2] or "M") - 1)
            if mebibytes >= _PER_CPU_FLAG:
                return (mebibytes - _PER_CPU_FLAG) * 2**20 * cpus
            if mebibytes:
                copies = self._nodes() if match[3] == "n" else cpus if match[3] == "c" else 1
                return mebibytes * 2**20 * copies
        return 0

    def _stated_nodes(self) -> float:
        return self._first(_count, *_NODES) or _count((self.asked | self.given).get("node", "0"))

    def _nodes(self) -> float:
        if not (nodes := self._stated_nodes()):
            note("Where ReqMem is for each node and NNodes is not given, a job has one node.")
        return nodes or 1


def _names_in_clear_rows(rows: Iterable[Record]) -> set[tuple[str, str]]:
    """Each user, account, group and partition, with its column."""
    return {
        (column, cell.strip())
        for row in rows
        if len(row.cells) == len(row.header.names)
        for column, cell in zip(row.header.names, row.cells, strict=True)
        if column in ("user", "account", "group", "partition")
    }


def _best_reading(
    record: Record, calendar: Calendar, known_names: Callable[[], set[tuple[str, str]]]
) -> tuple[_Row, JobRecord | str]:
    """Of the readings that make sense, the one whose names other rows have in those columns."""
    valid, errors = [], []
    for cells in record.readings():
        try:
            row = _Row(cells, calendar)
            valid.append((cells, row, row.job()))
        except InputError as error:
            errors.append(error)
    if not valid:
        raise errors[0]
    if len(valid) > 1:
        known = [len(known_names().intersection(cells.items())) for cells, _, _ in valid]
        valid = [
            reading for reading, count in zip(valid, known, strict=True) if count == max(known)
        ]
    _, row, job = valid[0]
    if any(repr(other) != repr(job) for _, _, other in valid[1:]):  # NaN is not equal to itself
        raise unclear(record.header)
    return row, job


def _check_dates(trace: Trace) -> None:
    submits = [job.submit for job in trace.jobs]
    refuse_mixed_clocks(submits, trace.name)
    refuse_durations_in_days(trace)
    if could_be_serial_dates(submits):
        raise InputError(
            f"{trace.name}: Submit has {submits[0]:.10g}, a date as a spreadsheet counts days; "
            "use sacct's own output, or save the dates as in 2024-05-31T14:00:00"
        )


def _undo_the_throttles_delays(trace: Trace) -> None:
    """Slurm records in Eligible when the throttle let a member go. The replay decides that anew."""
    members = [job for job in trace.jobs if job.throttle]
    first: dict[tuple[str, float], float] = {}
    for job in sorted(members, key=lambda job: job.eligible):
        job.eligible = first.setdefault((job.array, job.submit), job.eligible)


def _join_heterogeneous_jobs(trace: Trace) -> None:
    """The components 7+0 and 7+1 start together, so they become one job, 7."""
    wholes: dict[tuple[str, float], JobRecord] = {}
    jobs = []
    for job in trace.jobs:
        name, plus, _ = job.id.partition("+")
        whole = wholes.setdefault((name, job.submit), job) if plus else job
        if whole is job:
            job.id = name
            jobs.append(job)
            continue
        whole.size += job.size
        whole.memory += job.memory
        whole.gpus += job.gpus
        whole.nodes = whole.max_nodes = 0
        whole.run_time = max(whole.run_time, job.run_time)
        whole.limit = max(whole.limit, job.limit)
        trace.skipped["a further component of a heterogeneous job"] += 1
    trace.jobs = jobs
    if wholes:
        note(
            f"{counted(len(wholes), 'heterogeneous job')}: each runs as one job with the CPUs, "
            "GPUs and memory of all its components, in the partition of the first.",
            trace.name,
        )


def _duration(text: str) -> float:
    return duration(f"0:{text:0>5}" if text.count(":") == 1 else text)  # here that is MM:SS


def _minutes(text: str) -> float:
    return math.inf if text.upper() == "UNLIMITED" else 60 * units.number(text)


def _count(text: str) -> float:
    """sacct shortens large counts, and with --units all of them, as it does bytes."""
    return round(units.memory(text)) if text[-1] in "KMGTP" else units.whole(text)

"""Slurm's accounting, as `sacct --parsable2` prints it."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from simsched.common import units
from simsched.common.errors import InputError, located
from simsched.common.times import duration, moment
from simsched.workload.batch.jobs import JobRecord, Trace

_NOTHING = ("", "unknown", "none", "partition_limit", "invalid")
_UNFINISHED = ("RUNNING", "SUSPENDED")
_SIZES = ("ncpus", "alloccpus", "reqcpus")
_NEEDED = (
    ("JobID", "JobIDRaw"),
    ("Submit",),
    ("Elapsed", "ElapsedRaw", "End"),
    ("NCPUS", "AllocCPUS", "ReqCPUS"),
)
_PER_CPU_FLAG = 2**31  # some versions of sacct leave this bit in the number


def read_sacct(path: Path, text: str, columns: Sequence[str] | None) -> Trace:
    trace = Trace(str(path), [])
    header = _checked(columns, "--columns") if columns else None
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in line.split("|")]
        if not any(cells) or line.startswith("#") or (header is None and len(cells) == 1):
            continue
        if {"jobid", "jobidraw"} & {cell.lower() for cell in cells if len(cell) < 9}:
            header = _checked(cells, f"{path}, line {number}")
        elif header is None:
            raise InputError(
                f"{path}: no header row; name the columns, as in --columns JobID,Submit,..."
            )
        else:
            with located(f"{path}, line {number}"):
                job = _job(_by_name(cells, header))
            if isinstance(job, str):
                trace.skipped[job] += 1
            else:
                trace.jobs.append(job)
    return trace


def _checked(names: Sequence[str], place: str) -> list[str]:
    header = [name.strip().lower() for name in names]
    for choices in _NEEDED:
        if not any(choice.lower() in header for choice in choices):
            raise InputError(
                f"{place}: no column {' or '.join(choices)}; add it to sacct's --format"
            )
    return header


def _by_name(cells: list[str], header: list[str]) -> dict[str, str]:
    if (extra := len(cells) - len(header)) > 0 and "jobname" in header:  # a name with a | in it
        cells = cells[: header.index("jobname")] + cells[header.index("jobname") + extra :]
    if len(cells) != len(header):
        raise InputError(f"{len(cells)} fields for {len(header)} columns; check the columns")
    return {
        name: cell for name, cell in zip(header, cells, strict=True) if cell.lower() not in _NOTHING
    } | {f"has {name}": "" for name in ("start", "end") if name in header}


def _job(row: dict[str, str]) -> JobRecord | str:
    """The job, or why the row is not one."""

    def first(convert: Callable[[str], float], *names: str) -> float:
        for name in filter(row.__contains__, names):
            with located(name):
                if amount := convert(row[name]):
                    return amount
        return 0

    name = row.get("jobid") or row.get("jobidraw", "")
    if "." in name:
        return "a step, not a job"
    if "has start" in row and "start" not in row:
        return "a job that never started"
    if row.get("state", "").startswith(_UNFINISHED) or ("has end" in row and "end" not in row):
        return "a job that had not ended"
    if "submit" not in row:
        return "no submit time"
    run_time = first(_duration, "elapsed", "elapsedraw")
    if not row.keys() & {"elapsed", "elapsedraw"} and "start" in row:
        run_time = first(moment, "end") - first(moment, "start")
    if run_time <= 0:
        return "no run time"
    if not (size := int(first(_count, *_SIZES))):
        return "no size"
    nodes = first(_count, "nnodes", "allocnodes", "reqnodes") or 1
    return JobRecord(
        name,
        first(moment, "submit"),
        size,
        run_time,
        first(_duration, "timelimit") or math.inf,
        row.get("user", ""),
        row.get("group") or row.get("account", ""),
        row.get("partition", ""),
        first(lambda text: _memory(text, size, nodes), "reqmem"),
    )


def _duration(text: str) -> float:
    return duration(f"0:{text}" if text.count(":") == 1 else text)  # here that is MM:SS


def _count(text: str) -> float:
    return round(units.number(text[:-1]) * 1024) if text.endswith("K") else units.whole(text)


def _memory(text: str, cpus: int, nodes: float) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc?]?)", text)):
        raise InputError(f"cannot read {text!r}; expected memory, as in 4000M, 4Gn or 2Gc")
    mebibytes = float(match[1]) * 1024.0 ** ("KMGTP".index(match[2] or "M") - 1)
    if mebibytes >= _PER_CPU_FLAG:
        return (mebibytes - _PER_CPU_FLAG) * 2**20 * cpus
    return mebibytes * 2**20 * {"n": nodes, "c": cpus}.get(match[3], 1)

"""The Standard Workload Format of the Parallel Workloads Archive."""

import math
from collections.abc import Iterable
from pathlib import Path

from simsched.common.errors import InputError
from simsched.workload.batch.jobs import JobRecord, Trace

_FIELDS = 18
_NUMBERS = {2: "submit time", 4: "run time", 5: "processors", 8: "processors", 9: "estimate"}
_NUMBERS |= {7: "memory", 10: "memory"}


def read_swf(path: Path, text: str) -> Trace:
    trace = Trace(str(path), [])
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    names = _Names()
    for number, line in enumerate(lines, 1):
        fields = line.split()
        if not fields or fields[0][0] in ";#":
            continue
        try:
            submit, run_time, estimate = float(fields[1]), float(fields[3]), float(fields[8])
            size, used_size = float(fields[7]), float(fields[4])
            memory, used_memory = float(fields[9]), float(fields[6])
            total = submit + run_time + estimate + size + used_size + memory + used_memory
            if len(fields) < _FIELDS or not math.isfinite(total):
                raise ValueError
        except (ValueError, IndexError):
            if not any(map(_is_number, fields[:2])):  # a title or column names
                trace.skipped["text in place of a job"] += 1
                continue
            raise InputError(f"{path}, line {number}: {_fault(fields)}") from None
        size = size if size > 0 else used_size
        if run_time <= 0:
            trace.skipped["no run time"] += 1
        elif size <= 0:
            trace.skipped["no size"] += 1
        elif submit < 0:
            trace.skipped["a negative submit time"] += 1
        elif size % 1:
            raise InputError(f"{path}, line {number}: {size} processors; expected a whole number")
        else:
            kilobytes_each = memory if memory > 0 else max(used_memory, 0)
            record = JobRecord(
                fields[0] if fields[0].isdigit() else _whole_id(fields[0]),
                submit,
                int(size),
                run_time,
                estimate if estimate > 0 else run_time,
                names[fields[11]],
                names[fields[12]],
                names[fields[14]],
                kilobytes_each * 1024 * size,
            )
            trace.jobs.append(record)
    return trace


def format_swf(jobs: Iterable[JobRecord], comment: str) -> str:
    rows = (
        f"{job.id} {job.submit:.0f} -1 {job.run_time:.0f} {job.size} -1 -1 {job.size} "
        f"{job.estimate:.0f} -1 1 {job.user or -1} {job.group or -1} -1 -1 -1 -1 -1\n"
        for job in jobs
    )
    return f"; Version: 2.2\n; Note: {comment}\n{''.join(rows)}"


class _Names(dict[str, str]):
    """One string for each user, group or queue. -1 means none."""

    def __missing__(self, text: str) -> str:
        name = _whole_id(text)
        self[text] = "" if name == "-1" else name
        return self[text]


def _whole_id(text: str) -> str:
    """A tool that took the columns for floats writes 7 as 7.0."""
    return str(int(float(text))) if _is_number(text) and float(text).is_integer() else text


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _fault(fields: list[str]) -> str:
    if len(fields) >= _FIELDS:
        for position, name in _NUMBERS.items():
            if not _is_number(value := fields[position - 1]):
                return f"field {position} ({name}) is {value!r}; expected a number, or -1 for none"
    return f"{len(fields)} fields; expected {_FIELDS} numbers, with -1 for what is unknown"

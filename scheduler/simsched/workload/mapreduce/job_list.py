"""A list of MapReduce jobs: in CSV, or drawn from a seed."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from simsched.base import units
from simsched.base.bounds import MAX_JOBS, MAX_SECONDS, check_count
from simsched.base.errors import InputError
from simsched.base.notes import counted, note
from simsched.files.csvfile import NOT_AVAILABLE, Row, Sheet, note_lookalikes
from simsched.options.declare import several
from simsched.options.generate import JobListOptions
from simsched.options.mapreduce import chunk_size
from simsched.workload.batch.table import refuse_mixed_clocks
from simsched.workload.mapreduce.model import COSTS, MapReduceRecord

_COLUMNS = {
    "id": ("job_id", "job", "name"),
    "submit": ("submit_time", "arrival"),
    "pool": ("queue",),
    "input_chunks": ("maps",),
    "reduces": (),
    "chunk_size": (),
    "dfs_replicas": (),
    "map_flops": (),
    "reduce_flops": (),
    "map_output_bytes": (),
}
_NUMBERS: dict[str, Callable[[str], Any]] = {
    "reduces": units.whole,
    "chunk_size": chunk_size,
    "dfs_replicas": units.count,
}
# Beside semicolons, this is a number with a decimal comma. Elsewhere it could be a list.
_DECIMAL_COMMA = re.compile(r"\d+,\d+([eE][-+]?\d+|\s*[A-Za-z]+)")
_MAYBE_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+\s*[A-Za-z]*")


def read_job_list(path: Path, text: str, given_costs: Collection[str]) -> list[MapReduceRecord]:
    """`given_costs` are those that options give to every job. They are left empty here."""
    needed = ["submit", "input_chunks", *([] if "map_flops" in given_costs else ["map_flops"])]
    sheet = Sheet(path, text, _COLUMNS, needed, NOT_AVAILABLE)
    sheet.note_unknown_columns()
    jobs = []
    lacking = dict.fromkeys(COSTS, 0)
    lines: dict[str, int] = {}
    for number, row in enumerate(sheet, 1):
        values: dict[str, Any] = _values(row, sheet.delimiter) | dict.fromkeys(given_costs, ())
        if "map_flops" not in values:
            raise row.fault("map_flops is empty; fill it in, or give --map-flops")
        job = MapReduceRecord(id=row.label("id") or str(number), pool=row.label("pool"), **values)
        if job.id in lines:
            raise row.fault(f"job {job.id!r} is also on line {lines[job.id]}; rename one")
        lines[job.id] = row.line
        jobs.append(job)
        for cost in lacking.keys() - values.keys():
            lacking[cost] += job.reduces > 0
    refuse_mixed_clocks([job.submit for job in jobs], path)
    note_lookalikes(path, "pools", (job.pool for job in jobs))
    for cost, count in lacking.items():
        if count:
            note(
                f"there is no {cost} for {counted(count, 'job')} with reduces; it is taken as 0.",
                path,
            )
    return jobs


def format_job_list(jobs: list[MapReduceRecord]) -> str:
    """For jobs whose costs are single numbers."""
    lines = ["id,submit,pool,input_chunks,reduces," + ",".join(COSTS)]
    for job in jobs:
        costs = ",".join(f"{getattr(job, cost)[0]:.15g}" for cost in COSTS)
        lines.append(
            f"{job.id},{job.submit:.15g},{job.pool},{job.input_chunks},{job.reduces},{costs}"
        )
    return "\n".join(lines) + "\n"


def _values(row: Row, delimiter: str) -> dict[str, Any]:
    if (submit := row.moment("submit")) < 0 or submit > MAX_SECONDS:
        raise row.fault(f"submit is {submit:.15g}; give seconds from 0 up, or a date")
    values: dict[str, Any] = {
        "submit": submit,
        "input_chunks": row.value("input_chunks", units.count),
    }
    values |= {name: row.value(name, read) for name, read in _NUMBERS.items() if row.text(name)}
    return values | {name: _costs(row, name, delimiter) for name in COSTS if row.text(name)}


def _costs(row: Row, name: str, delimiter: str) -> tuple[float, ...]:
    """One cost, or a list with commas or semicolons."""
    read = units.size if name == "map_output_bytes" else units.flops
    cell = row.text(name)
    if "," not in cell and ";" not in cell:
        return (row.value(name, read),)
    costs: list[float] = []
    try:
        for part in map(str.strip, cell.split(";")):
            is_unclear = _DECIMAL_COMMA.fullmatch(part) and ";" not in (cell + delimiter)
            if is_unclear or _MAYBE_THOUSANDS.fullmatch(part):
                raise InputError(
                    f"the commas in {part!r} may make a list, decimals or thousands; "
                    "write a list with semicolons, and a number with no comma"
                )
            costs += several(read)(
                part.replace(",", ".") if _DECIMAL_COMMA.fullmatch(part) else part
            )
    except InputError as error:
        raise row.fault(f"{name}: {error}") from None
    return tuple(costs)


def generate_job_list(options: JobListOptions) -> list[MapReduceRecord]:
    check_count(count := options.jobs, MAX_JOBS, "jobs")
    gaps, sizes, pools = (np.random.default_rng([options.seed, 5, n]) for n in range(3))
    submits = np.append(0, gaps.exponential(options.gap, count - 1).cumsum()).round(3)
    weights = np.array(options.maps.weights)
    maps = sizes.choice(options.maps.values, count, p=weights / weights.sum()).astype(int)
    drawn = pools.integers(options.pools or 1, size=count)
    return [
        MapReduceRecord(
            id=f"j{n + 1}",
            submit=float(submits[n]),
            pool=f"pool{drawn[n] + 1}" if options.pools else "",
            input_chunks=int(maps[n]),
            reduces=int(maps[n] * options.reduces_per_map + 1e-9),
            map_flops=(options.map_flops,),
            reduce_flops=(options.reduce_flops,),
            map_output_bytes=(options.map_output_bytes,),
        )
        for n in range(count)
    ]

"""SWIM's traces. They give each job's bytes, from which its tasks and their costs follow."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.errors import InputError, located
from simsched.base.notes import note
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.mapreduce.model import USUAL_CHUNK_SIZE, MapReduceRecord

_FIELDS = ("name", "submit time", "gap", "input bytes", "shuffle bytes", "output bytes")
_MOST_FIELDS = len(_FIELDS) + 3  # some traces go on with paths
_BYTES_A_REDUCE = 2**30
_WORKERS_A_REDUCE = 5  # at least


class SwimTrace(NamedTuple):
    rows: list[tuple[str, float, list[float]]]  # a job's name, its submit time and its three sizes


def jobs_of_swim(
    trace: SwimTrace, options: MapReduceOptions, workers: int, speed: float
) -> list[MapReduceRecord]:
    """The options' rates hold at `speed`."""
    jobs = []
    for name, submit, sizes in trace.rows:
        read, shuffled, written = (size * options.scale for size in sizes)
        # The scale is rounded, which must not turn a whole number of chunks into one more.
        maps = max(1, math.ceil(read / (options.chunk_size or USUAL_CHUNK_SIZE) - 1e-9))
        wanted = round((shuffled + written) / _BYTES_A_REDUCE)
        reduces = max(1, min(wanted, workers // _WORKERS_A_REDUCE)) if shuffled else 0
        into_a_reduce = shuffled / max(1, reduces)
        job = MapReduceRecord(
            id=name,
            submit=submit,
            input_chunks=maps,
            chunk_size=read / maps,
            reduces=reduces,
            map_flops=(read / maps / options.map_rate * speed,),
            reduce_flops=(into_a_reduce / options.reduce_rate * speed,),
            map_output_bytes=(into_a_reduce / maps,),
        )
        jobs.append(job)
    return jobs


def read_swim(path: Path, text: str) -> SwimTrace:
    rows = []
    lines: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        separator = r"\t" if "\t" in line else r" *[,;] *| +"
        cells = [cell.strip('" ') for cell in re.split(separator, line.strip().rstrip(",;"))]
        is_heading = not lines and not any(cell[:1].isdigit() for cell in cells)
        if not any(cells) or line.lstrip().startswith("#") or is_heading:
            continue
        with located(f"{path}, line {number}"):
            if cells[0].lower() in ("total", "totals"):
                raise InputError(f"{cells[0]!r} looks like a row of totals; delete or rename it")
            if not len(_FIELDS) <= len(cells) <= _MOST_FIELDS:
                raise InputError(f"it has {len(cells)} fields; expected {', '.join(_FIELDS)}")
            name, submit, _, *sizes = cells[: len(_FIELDS)]
            if any(cells[len(_FIELDS) :]):
                note("the paths after the sixth field are not used: jobs share no input.", path)
            if lines.setdefault(name, number) != number:
                raise InputError(f"job {name!r} is also on line {lines[name]}; rename one")
            rows.append((name, units.seconds(submit), [units.size(size) for size in sizes]))
    return SwimTrace(rows)

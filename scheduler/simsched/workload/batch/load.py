"""Loading a batch workload, whatever its format."""

import re
from collections.abc import Callable
from pathlib import Path

from simsched.base.bounds import MAX_JOBS, check_count
from simsched.base.errors import located
from simsched.files.csvfile import count_lines
from simsched.files.disk import decoded, read_bytes
from simsched.files.jsonfile import parse_json
from simsched.options.generate import ParallelOptions, TraceOptions
from simsched.workload.batch.batsim import read_batsim
from simsched.workload.batch.jobs import Trace, put_in_order
from simsched.workload.batch.sacct import read_sacct
from simsched.workload.batch.squeue import is_squeue, read_squeue, refuse_other_forms_of_squeue
from simsched.workload.batch.swf import read_swf
from simsched.workload.batch.synthetic import generate_parallel, generate_trace
from simsched.workload.batch.table import QueueEntry, read_job_table, read_queue
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.source import generator_options, given_parameters

GENERATORS = ("batch", "parallel")

_LIKE_SWF = re.compile(r"(\s*[;#].*)*+\s*(-?[\d.]+\s|\Z)")


def read_trace(path: Path, columns: tuple[str, ...] | None = None) -> Trace:
    """`columns` are those of sacct output that has no header."""
    return put_in_order(_read(WorkloadFile(path), columns))


def draw_trace(generator: str, seed: int, processors: Callable[[str], int]) -> Trace:
    size = size_for_the_machine(generator, processors)
    if generator.startswith("parallel"):
        parallel = generator_options(generator, ParallelOptions, seed, **size)
        trace = read_batsim(generate_parallel(parallel), generator)
    else:
        rigid = generator_options(generator, TraceOptions, seed, **size)
        trace = Trace(generator, generate_trace(rigid), processors=rigid.processors)
    trace.is_generated = True
    return put_in_order(trace)


def size_for_the_machine(generator: str, processors: Callable[[str], int]) -> dict[str, int]:
    """A generator's size, unless it is given one. The machine has `processors(unit)`."""
    if generator.startswith("parallel"):
        usual = ParallelOptions().widest
        size = {"widest": min(usual, max(2, processors("host")))}
        given = given_parameters(generator, ParallelOptions)
    else:
        size = {"processors": processors("core")}
        given = given_parameters(generator, TraceOptions)
    return {name: value for name, value in size.items() if name not in given}


def _read(file: WorkloadFile, columns: tuple[str, ...] | None) -> Trace:
    path = file.path
    kind = file.format
    if kind in (Format.BATSIM, Format.OTHER_JSON):
        file.refuse_over(MAX_JOBS, "jobs", file.data.count(b'"subtime"'))
        return read_batsim(parse_json(file.text(), path), str(path))
    if kind not in (Format.SWF, Format.SACCT, Format.JOB_TABLE, Format.OTHER_TEXT):
        raise file.wrong_format()
    file.refuse_over(MAX_JOBS, "lines")
    if columns or kind is Format.SACCT:
        return read_sacct(path, file.text(), columns)
    # Other text goes to the reader that can best say what is wrong with it.
    if kind is Format.SWF or (kind is Format.OTHER_TEXT and _LIKE_SWF.match(file.head)):
        return read_swf(path, file.text())
    return read_job_table(path, file.text())


def load_queue(path: Path) -> tuple[list[QueueEntry], bool]:
    """The state of a queue at one time, and whether it is from squeue."""
    data = read_bytes(path)
    with located(path):
        check_count(count_lines(data), MAX_JOBS, "lines")
    text = decoded(data, path)
    if is_squeue(text):
        return read_squeue(path, text), True
    refuse_other_forms_of_squeue(path, text)
    return read_queue(path, text), False

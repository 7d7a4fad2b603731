"""Loading a batch workload, whatever its format."""

import re
from collections.abc import Callable
from pathlib import Path

from simsched.common.bounds import MAX_JOBS, check_count
from simsched.common.csvfile import count_lines
from simsched.common.errors import located
from simsched.common.files import PathLike, decoded, read_bytes
from simsched.common.jsonfile import parse_json
from simsched.options.batch import BatchOptions
from simsched.options.generate import ParallelOptions, TraceOptions
from simsched.workload.batch.batsim import read_batsim
from simsched.workload.batch.jobs import Trace, shape
from simsched.workload.batch.sacct import read_sacct
from simsched.workload.batch.squeue import is_squeue, read_squeue
from simsched.workload.batch.swf import read_swf
from simsched.workload.batch.synthetic_parallel import generate_parallel
from simsched.workload.batch.synthetic_trace import generate_trace
from simsched.workload.batch.table import QueueEntry, read_job_table, read_queue
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.source import generator_options, workload_file

GENERATORS = ("batch", "parallel")

_LIKE_SWF = re.compile(r"(\s*[;#].*)*+\s*(-?[\d.]+\s|\Z)")


def load_trace(
    workload: PathLike, options: BatchOptions, processors: Callable[[str], int]
) -> tuple[Trace, Path | None]:
    """The jobs to run, and the file that they came from.

    A generator is sized for the machine, which has `processors(unit)` cores or hosts.
    """
    if path := workload_file(workload, GENERATORS):
        trace = _read(WorkloadFile(path), options)
    elif str(workload).startswith("parallel"):
        widest = min(ParallelOptions().widest, processors("host"))
        parallel = generator_options(workload, ParallelOptions, options.seed, widest=widest)
        trace = read_batsim(generate_parallel(parallel), str(workload))
    else:
        rigid = generator_options(
            workload, TraceOptions, options.seed, processors=processors("core")
        )
        trace = Trace(str(workload), generate_trace(rigid), processors=rigid.processors)
    trace.is_generated = path is None
    shape(trace, options)
    return trace, path


def _read(file: WorkloadFile, options: BatchOptions) -> Trace:
    path, kind = file.path, file.format
    if kind in (Format.BATSIM, Format.OTHER_JSON):
        file.refuse_over(MAX_JOBS, "jobs", file.data.count(b'"subtime"'))
        return read_batsim(parse_json(file.text(), path), str(path))
    if kind not in (Format.SWF, Format.SACCT, Format.JOB_TABLE, Format.OTHER_TEXT):
        raise file.wrong_format()
    file.refuse_over(MAX_JOBS, "lines")
    if options.columns or kind is Format.SACCT:
        return read_sacct(path, file.text(), options.columns)
    # Other text goes to the reader that can best say what is wrong with it.
    if kind is Format.SWF or (kind is Format.OTHER_TEXT and _LIKE_SWF.match(file.head)):
        return read_swf(path, file.text())
    return read_job_table(path, file.text())


def load_queue(path: Path) -> list[QueueEntry]:
    """The state of a queue at one time."""
    data = read_bytes(path)
    with located(path):
        check_count(count_lines(data), MAX_JOBS, "lines")
    text = decoded(data, path)
    return read_squeue(path, text) if is_squeue(text) else read_queue(path, text)

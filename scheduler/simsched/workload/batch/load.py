"""Loading a batch workload, whatever its format."""

import re
from pathlib import Path

from simsched.common.files import PathLike, extension, read_text
from simsched.common.jsonfile import read_json
from simsched.options.batch import BatchOptions
from simsched.options.generate import ParallelOptions, TraceOptions
from simsched.workload.batch.batsim import read_batsim
from simsched.workload.batch.jobs import Trace, shape
from simsched.workload.batch.sacct import read_sacct
from simsched.workload.batch.swf import read_swf
from simsched.workload.batch.synthetic_parallel import generate_parallel
from simsched.workload.batch.synthetic_trace import generate_trace
from simsched.workload.batch.table import read_job_table
from simsched.workload.source import generator_options, workload_file

GENERATORS = ("batch", "parallel")


def load_trace(workload: PathLike, options: BatchOptions) -> tuple[Trace, Path | None]:
    """The jobs to run, and the file that they came from."""
    if path := workload_file(workload, GENERATORS):
        trace = _read(path, options)
    elif str(workload).startswith("parallel"):
        document = generate_parallel(generator_options(workload, ParallelOptions, options.seed))
        trace = read_batsim(document, str(workload))
    else:
        generator = generator_options(workload, TraceOptions, options.seed)
        trace = Trace(str(workload), generate_trace(generator))
    shape(trace, options)
    return trace, path


def _read(path: Path, options: BatchOptions) -> Trace:
    if extension(path) == ".json":
        return read_batsim(read_json(path), str(path))
    if extension(path) in (".csv", ".tsv") and not options.columns:
        text = read_text(path)
        return read_sacct(path, text, None) if _is_sacct(text) else read_job_table(path, text)
    text = read_text(path, "replace")
    if options.columns or _is_sacct(text):
        return read_sacct(path, text, options.columns)
    return read_swf(path, text)


def _is_sacct(text: str) -> bool:
    """sacct's rows have a date between bars, and its header the job's id."""
    rows = [line for line in text[:100_000].splitlines()[:20] if not line.lstrip().startswith(";")]
    return any(re.search(r"(?i)(^|\|)(jobid(raw)?|[-\d]+T[:\d]+)\|", row) for row in rows)

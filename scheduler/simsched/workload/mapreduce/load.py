"""Loading MapReduce jobs, whatever their format."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from simsched.base.bounds import MAX_JOBS, MAX_TASKS, check_count
from simsched.base.errors import InputError, located
from simsched.files.disk import PathLike
from simsched.options.declare import file
from simsched.options.generate import JobListOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.mapreduce.job_file import job_of, read_job_file
from simsched.workload.mapreduce.job_list import generate_job_list, read_job_list
from simsched.workload.mapreduce.model import COSTS, MapReduceRecord, Workload
from simsched.workload.mapreduce.swim import SwimTrace, jobs_of_swim, read_swim
from simsched.workload.source import generator_options, workload_file

GENERATORS = ("mapreduce",)

# What a file says: the values of a job file, a list of jobs, or a trace from which jobs follow.
JobsAsRead = dict[str, Any] | list[MapReduceRecord] | SwimTrace


def is_job_list(workload: PathLike) -> bool:
    path = workload_file(workload, GENERATORS)
    return not path or WorkloadFile(path).format in (Format.JOB_LIST, Format.SWIM)


def read_jobs(path: Path, given_costs: tuple[str, ...]) -> JobsAsRead:
    """`given_costs` are those that options give, so that the file need not."""
    opened = WorkloadFile(path)
    opened.refuse_over(MAX_JOBS, "lines")
    match opened.format:
        case Format.MRSG | Format.OTHER_TEXT:
            return read_job_file(path, opened.text())
        case Format.JOB_LIST:
            return read_job_list(path, opened.text(), given_costs)
        case Format.SWIM:
            return read_swim(path, opened.text())
    raise opened.wrong_format()


def jobs_for_one_run(
    source: str,
    as_read: JobsAsRead | None,
    options: MapReduceOptions,
    workers: int,
    reference_speed: Callable[[], float],
) -> Workload:
    """If nothing was read, `source` is a generator. An option overrides what each job says."""
    given = {name: getattr(options, name) for name in (*COSTS, "chunk_size")}
    given["dfs_replicas"] = options.replicas
    overrides = {name: value for name, value in given.items() if value is not None}
    if isinstance(as_read, dict):
        found = job_of(file(source), as_read, overrides)
    else:
        speed = None
        if isinstance(as_read, SwimTrace):
            speed = reference_speed()
            jobs = jobs_of_swim(as_read, options, workers, speed)
            overrides.pop("chunk_size", None)  # it has set the number of maps
        elif as_read is None:
            jobs = generate_job_list(generator_options(source, JobListOptions, options.seed))
        else:
            jobs = as_read
        jobs = sorted((replace(job, **overrides) for job in jobs), key=lambda job: job.submit)
        found = Workload(jobs, is_list=True, reference_speed=speed)
    with located(source):
        if not found.jobs:
            raise InputError("no job to run; add a row under the headings")
        check_count(sum(job.input_chunks + job.reduces for job in found.jobs), MAX_TASKS, "tasks")
    return found

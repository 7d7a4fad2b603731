"""Loading MapReduce jobs, whatever their format."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from simsched.base.bounds import MAX_JOBS, MAX_TASKS, check_count
from simsched.base.errors import InputError, located
from simsched.files.disk import PathLike
from simsched.options.generate import JobListOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.mapreduce.job_file import read_job_file
from simsched.workload.mapreduce.job_list import read_job_list
from simsched.workload.mapreduce.model import COSTS, Workload
from simsched.workload.mapreduce.swim import read_swim
from simsched.workload.mapreduce.synthetic import generate_job_list
from simsched.workload.source import generator_options, workload_file

GENERATORS = ("mapreduce",)


def is_job_list(workload: PathLike) -> bool:
    path = workload_file(workload, GENERATORS)
    return not path or WorkloadFile(path).format in (Format.JOB_LIST, Format.SWIM)


def load_jobs(
    workload: PathLike,
    options: MapReduceOptions,
    workers: int,
    reference_speed: Callable[[], float],
) -> tuple[Workload, Path | None]:
    """The jobs, and the file that they came from. An option overrides what each job says."""
    given = {name: getattr(options, name) for name in (*COSTS, "chunk_size")}
    given["dfs_replicas"] = options.replicas
    overrides = {name: value for name, value in given.items() if value is not None}
    if path := workload_file(workload, GENERATORS):
        found = _read(WorkloadFile(path), options, overrides, workers, reference_speed)
    else:
        jobs = generate_job_list(generator_options(workload, JobListOptions, options.seed))
        found = Workload([replace(job, **overrides) for job in jobs], is_list=True)
    with located(os.fspath(workload)):
        if not found.jobs:
            raise InputError("no job to run; add a row under the headings")
        check_count(sum(job.input_chunks + job.reduces for job in found.jobs), MAX_TASKS, "tasks")
    found.jobs.sort(key=lambda job: job.submit)
    return found, path


def _read(
    file: WorkloadFile,
    options: MapReduceOptions,
    overrides: dict[str, Any],
    workers: int,
    reference_speed: Callable[[], float],
) -> Workload:
    file.refuse_over(MAX_JOBS, "lines")
    match file.format:
        case Format.MRSG | Format.OTHER_TEXT:
            return read_job_file(file.path, file.text(), overrides)
        case Format.JOB_LIST:
            return Workload(read_job_list(file.path, file.text(), overrides), is_list=True)
        case Format.SWIM:
            speed = reference_speed()
            jobs = read_swim(file.path, file.text(), options, workers, speed)
            overrides.pop("chunk_size", None)  # it has set the number of maps
            jobs = [replace(job, **overrides) for job in jobs]
            return Workload(jobs, is_list=True, reference_speed=speed)
    raise file.wrong_format()

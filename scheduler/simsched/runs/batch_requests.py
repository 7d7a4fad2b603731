"""Requests for GPUs and nodes that mean nothing on this platform."""

from collections.abc import Collection, Mapping

import numpy as np

from simsched.common.columns import Column
from simsched.common.errors import InputError
from simsched.common.notes import counted, note
from simsched.platform.machine import Machine
from simsched.platform.model import Platform
from simsched.workload.batch.jobs import JobRecord


def drop_ignored_gpus(
    jobs: list[JobRecord],
    site: Platform,
    resources: Mapping[str, Column],
    source: str,
    ignore: Collection[str],
) -> None:
    """On a platform with no GPU, jobs that ask for one are refused unless the user says so."""
    with_gpus = [job for job in jobs if job.gpus]
    if not with_gpus or resources["gpus"].any():
        return
    asking = f"GPUs are asked for by {counted(len(with_gpus), 'job')}"
    if "gpus" not in ignore:
        raise InputError(
            f"{source}: {asking}, such as job {with_gpus[0].id}, but no worker has any; "
            "give hosts the property gpus, or run the jobs without them, with --ignore gpus"
        )
    note(f"{asking}, which run without them, as --ignore gpus asks.", source)
    site.ignored.add("gpus")
    for job in with_gpus:
        job.gpus = 0


def fit_to_the_platform(jobs: list[JobRecord], machine: Machine, source: str) -> None:
    """Drop limits on nodes that no job could keep, with a note, and those that bind nothing."""
    most_on_so_many = np.sort(machine.widths)[::-1].cumsum()
    too_narrow = 0
    for job in jobs:
        if job.size == 1:
            job.nodes = job.max_nodes = 0
        elif job.max_nodes >= min(job.size, len(machine.hosts)):
            job.max_nodes = 0
        elif job.max_nodes and most_on_so_many[job.max_nodes - 1] < job.size:
            job.max_nodes, too_narrow = 0, too_narrow + 1
    if too_narrow:
        jobs_that = f"{counted(too_narrow, 'job')} may use more hosts than in the log"
        note(f"{jobs_that}, since the hosts here are smaller.", source)

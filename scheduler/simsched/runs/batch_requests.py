"""Fitting what jobs ask for to a platform: its partitions, its GPUs and the sizes of its hosts."""

from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from simsched.common.columns import Column, Ints
from simsched.common.errors import InputError
from simsched.common.notes import counted, note
from simsched.options.batch import BatchOptions
from simsched.options.planning import PredictOptions
from simsched.platform.limits import Limits
from simsched.platform.machine import Machine
from simsched.platform.model import Platform
from simsched.platform.slurm.settings import SlurmSettings
from simsched.runs.batch_slurm import check_what_is_not_modelled
from simsched.runs.partitions import (
    limits_with_partitions,
    note_on_the_limits,
    partitions_of,
    submit_to_partitions,
)
from simsched.runs.slurm_allocations import allocate_as_slurm
from simsched.workload.batch.jobs import JobRecord, Trace

_ROUNDING = 1.005  # the most that sacct's two decimals can add to an amount of memory


def submit(
    trace: Trace,
    site: Platform,
    machine: Machine,
    resources: Mapping[str, Column],
    settings: SlurmSettings,
    options: BatchOptions | PredictOptions,
) -> Limits:
    """Amend the jobs as the cluster would, and return the limits that they run under."""
    partitions = partitions_of(site, settings, trace)
    limits = limits_with_partitions(options.limits, partitions, settings, trace, resources)
    submit_to_partitions(trace, site, partitions, limits, options.ignore)
    check_what_is_not_modelled(site, trace, options.ignore)
    if options.unit == "core":
        allocate_as_slurm(trace, site, partitions, settings)
    _drop_ignored_gpus(trace.jobs, site, resources, trace.name, options.ignore)
    if trace.shows_that_jobs_ran:
        _let_them_run_as_they_did(trace.jobs, machine, resources, limits)
    _drop_limits_on_nodes(trace.jobs, machine, trace.name)
    note_on_the_limits(options.limits, limits, trace)
    return limits


def _let_them_run_as_they_did(
    jobs: list[JobRecord], machine: Machine, resources: Mapping[str, Column], limits: Limits
) -> None:
    """Neither our even spread nor a rounding in the log may keep out a job that ran."""

    @cache
    def hosts_of(queue: str) -> tuple[Ints, float]:
        """Their processors, from the most, and the largest memory."""
        hosts = limits.queues[queue].hosts if queue in limits.queues else slice(None)
        return np.sort(machine.widths[hosts])[::-1], resources["memory"][hosts].max(initial=0)

    for job in jobs:
        widths, most_memory = hosts_of(job.queue)
        widest = widths[: job.nodes]
        if job.nodes > 1 and widest.sum() >= job.size > widest[-1] * job.nodes:
            job.lie_unevenly_on(job.nodes)
        all_memory = most_memory * max(1, job.recorded_nodes)
        if all_memory < job.memory <= all_memory * _ROUNDING:
            job.memory = all_memory


def _drop_ignored_gpus(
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


def _drop_limits_on_nodes(jobs: list[JobRecord], machine: Machine, source: str) -> None:
    """Those that no job could keep, with a note, and those that bind nothing."""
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

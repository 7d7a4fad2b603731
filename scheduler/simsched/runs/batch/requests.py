"""Fitting what jobs ask for to a platform: its partitions, its GPUs and the sizes of its hosts."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.errors import InputError
from simsched.base.notes import counted, note
from simsched.core.batch.spread import evenly
from simsched.options.batch import BatchOptions
from simsched.options.planning import PredictOptions
from simsched.platform.limits import Limits
from simsched.platform.machine import Machine
from simsched.platform.model import Platform
from simsched.platform.slurm.settings import SlurmSettings
from simsched.runs.batch.partitions import (
    limits_with_partitions,
    note_on_the_limits,
    partitions_of,
    submit_to_partitions,
)
from simsched.runs.batch.slurm import check_what_is_not_modelled
from simsched.runs.batch.slurm_allocations import allocate_as_slurm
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
    if trace.shows_that_jobs_ran or trace.is_slurms:
        _let_them_run_as_they_did(trace.jobs, machine, resources, limits)
    _drop_limits_on_nodes(trace.jobs, machine, trace.name)
    note_on_the_limits(options.limits, limits, trace)
    return limits


def _let_them_run_as_they_did(
    jobs: list[JobRecord], machine: Machine, resources: Mapping[str, Column], limits: Limits
) -> None:
    """Neither our even spread nor a rounding in the log may keep out a job that ran."""

    @cache
    def hosts_of(queue: str) -> tuple[Ints, Column]:
        """Their processors and their memory."""
        hosts = limits.queues[queue].hosts if queue in limits.queues else slice(None)
        return machine.widths[hosts], resources["memory"][hosts]

    @cache
    def fits_evenly(queue: str, size: int, count: int, memory: float) -> bool:
        room = _room_on_each(*hosts_of(queue), memory // size)[:count]
        return len(room) == count and bool((room >= evenly(size, count)).all())

    @cache
    def memory_that_fits(queue: str, size: int, count: int, memory: float) -> float:
        """It is spread by processors here, but Slurm may have counted it by nodes."""
        widths, memories = hosts_of(queue)

        def is_too_much(each: int) -> bool:
            return bool(_room_on_each(widths, memories, each)[:count].sum() < size)

        is_wide_enough = widths >= size - (count - 1) * widths.max(initial=0)
        has_that_much = np.sort(memories[is_wide_enough])[-count:].sum() * _ROUNDING >= memory
        if not has_that_much or is_too_much(0) or not is_too_much(int(memory // size)):
            return memory
        return size * (bisect_left(range(int(memory // size)), True, key=is_too_much) - 1)

    for job in jobs:
        if count := job.recorded_nodes or job.nodes or job.min_nodes:
            job.memory = memory_that_fits(job.queue, job.size, count, job.memory)
        if job.nodes > 1 and not fits_evenly(job.queue, job.size, job.nodes, job.memory):
            job.lie_unevenly_on(job.nodes)


def _room_on_each(widths: Ints, memories: Column, memory_of_a_processor: float) -> Column:
    """The processors that each host can give a job, from the most."""
    served = np.floor(memories / max(1, memory_of_a_processor))
    return np.sort(np.minimum(widths, served))[::-1]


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
            job.max_nodes = 0
            too_narrow = too_narrow + 1
    if too_narrow:
        jobs_that = f"{counted(too_narrow, 'job')} may use more hosts than in the log"
        note(f"{jobs_that}, since the hosts here are smaller.", source)

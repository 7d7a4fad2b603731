"""A platform's partitions, as the queues of a run, and which of them each job goes to."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import InputError, choices_hint, listing
from simsched.base.notes import counted, note
from simsched.platform.limits import Limits, QueueLimits, note_idle_limits, read_limits
from simsched.platform.model import Platform
from simsched.platform.slurm.config import Partition
from simsched.platform.slurm.settings import SlurmSettings
from simsched.workload.batch.jobs import JobRecord, Trace


def partitions_of(site: Platform, settings: SlurmSettings, trace: Trace) -> dict[str, Partition]:
    """Those of slurm.conf, or else those that the hosts name in their property `queues`."""
    partitions = dict(site.slurm.partitions) if site.slurm else {}
    if not site.slurm and any(job.queue for job in trace.jobs):
        for host in site.workers:
            for name in host.properties.get("queues", "").replace(",", " ").split():
                partitions.setdefault(name, Partition([])).nodes.append(host.name)
        if _only_numbers_that_match_none(trace, partitions):
            partitions = {}
    for name, max_time in settings.max_times.items():
        if name not in partitions:
            hint = choices_hint(name, partitions) if partitions else "the platform has none"
            raise InputError(f"--slurm MaxTime.{name}: there is no such partition; {hint}")
        partitions[name] = partitions[name]._replace(max_time=max_time)
    return partitions


def limits_with_partitions(
    path: Path | None,
    partitions: Mapping[str, Partition],
    settings: SlurmSettings,
    trace: Trace,
    resources: Mapping[str, Column],
) -> Limits:
    """A queue of `--limits` adds to the partition of its name."""
    rows = {name: row for row, name in enumerate(resources["name"].tolist())}
    queues = {}
    for name, partition in partitions.items():
        hosts = np.zeros(len(rows), bool)
        hosts[[rows[node] for node in partition.nodes if node in rows]] = True
        is_enforced = name in settings.max_times or not trace.shows_that_jobs_ran
        queues[name] = QueueLimits(
            hosts, max_walltime=partition.max_time if is_enforced else math.inf
        )
    return read_limits(path, resources, queues) if path else Limits(queues=queues)


def submit_to_partitions(
    trace: Trace,
    site: Platform,
    partitions: Mapping[str, Partition],
    limits: Limits,
    ignore: tuple[str, ...],
) -> None:
    """Give each job its partition, and that one's MaxTime if it has no estimate."""
    if not partitions:
        _note_partitions_not_kept_to(trace, limits)
        return
    default = site.slurm.default_partition if site.slurm else ""
    jobs = [job for job in trace.jobs if not job.is_running]
    unknown = sorted({job.queue for job in jobs} - {"", *limits.queues})
    where = f"the default partition, {default}" if default else "any partition"
    if unknown and _only_numbers_that_match_none(trace, limits.queues):
        note(f"its queues are numbers that name no partition, so jobs run in {where}.", trace.name)
    elif unknown and "partitions" in ignore:
        note(f"the jobs of {listing(unknown)} run in {where}, as --ignore asks.", trace.name)
        site.ignored.add("partitions")
    elif unknown:
        raise InputError(
            f"{trace.name}: jobs name the partitions {listing(unknown)}, which {site.path} lacks; "
            f"add them there, or run those jobs in {where}, with --ignore partitions"
        )
    if default and len(partitions) > 1 and trace.is_slurms and not any(job.queue for job in jobs):
        note(f"it does not give the jobs' partitions, so they all run in {default}.", trace.name)
    given_max_time = 0
    for job in jobs:
        if job.queue not in limits.queues:
            job.queue = default
        if job.queue in partitions and job.estimate == math.inf:
            job.limit = partitions[job.queue].max_time
            given_max_time += job.limit < math.inf
    if given_max_time:
        note(f"The partition's MaxTime is the limit of {counted(given_max_time, 'job')} with none.")
    if trace.shows_that_jobs_ran:
        _note_jobs_over_max_time(jobs, partitions, limits)


def note_on_the_limits(path: Path | None, limits: Limits, trace: Trace) -> None:
    if path is None:
        return
    jobs = trace.jobs
    note_idle_limits(path, limits, {job.group for job in jobs}, {job.queue for job in jobs})
    on_memory = [*(c.memory for c in limits.caps), *(q.max_memory for q in limits.queues.values())]
    if np.isfinite(on_memory).any() and not any(job.memory for job in jobs):
        note("no job states its memory, so the limits on memory limit nothing.", path)


def _only_numbers_that_match_none(trace: Trace, names: Mapping[str, object]) -> bool:
    """As in SWF, whose queues are not partitions."""
    queues = {job.queue for job in trace.jobs} - {""}
    return all(queue.isdigit() and queue not in names for queue in queues)


def _note_partitions_not_kept_to(trace: Trace, limits: Limits) -> None:
    named = sorted({job.queue for job in trace.jobs if not job.queue.isdigit()} - {""})
    if len(named) > 1 and not limits.queues:
        note(
            f"jobs name the partitions {listing(named)}, but the platform has none, so any job "
            "may run on any worker. A host's property queues lists its partitions.",
            trace.name,
        )


def _note_jobs_over_max_time(
    jobs: list[JobRecord], partitions: Mapping[str, Partition], limits: Limits
) -> None:
    over = [
        job
        for job in jobs
        if job.queue in partitions
        and partitions[job.queue].max_time < job.estimate <= limits.queues[job.queue].max_walltime
    ]
    if over:
        name = over[0].queue
        note(
            f"The limit of {counted(len(over), 'job')} is over MaxTime, but the log shows that "
            f"they ran. --slurm MaxTime.{name}={partitions[name].max_time / 60:g} enforces it."
        )

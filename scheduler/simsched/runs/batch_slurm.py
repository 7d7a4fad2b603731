"""What a Slurm cluster's configuration does to a batch run: its partitions, and its notes."""

import math
from collections.abc import Mapping

import numpy as np

from simsched.common.columns import Column
from simsched.common.errors import InputError, listing
from simsched.common.notes import note
from simsched.options.batch import BatchOptions
from simsched.platform.limits import QueueLimits
from simsched.platform.model import Platform
from simsched.platform.slurm.config import SlurmConfig
from simsched.platform.slurm.settings import SlurmSettings
from simsched.policy.batch.scheduler import PolicyTraits
from simsched.workload.batch.jobs import JobRecord


def with_default_order(
    options: BatchOptions, settings: SlurmSettings, policy: PolicyTraits
) -> BatchOptions:
    if options.order is not None:
        return options
    by_priority = policy.follows_slurm and settings.is_multifactor and settings.has_weights
    return options.but(order="multifactor" if by_priority else "fcfs")


def note_on_the_settings(site: Platform, options: BatchOptions, settings: SlurmSettings) -> None:
    is_multifactor = "multifactor" in (options.order, options.backfill_order)
    if is_multifactor and not settings.has_weights:
        note("Every priority weight is 0. Set them, as in --slurm PriorityWeightFairshare=10000.")
    elif is_multifactor and settings.qos_weight and not settings.qos_priorities:
        note("No QOS has a priority, since slurm.conf holds none. Give --slurm QOSPriority.NAME=N.")
    if settings.not_modelled:
        note(f"settings that are not modelled: {listing(settings.not_modelled, 200)}.", site.path)


def partitions_as_queues(site: Platform, resources: Mapping[str, Column]) -> dict[str, QueueLimits]:
    if not site.slurm:
        return {}
    return {
        name: QueueLimits(
            np.isin(resources["name"], partition.nodes), max_walltime=partition.max_time
        )
        for name, partition in site.slurm.partitions.items()
    }


def submit_to_partitions(jobs: list[JobRecord], config: SlurmConfig, *, whole_nodes: bool) -> None:
    """Give a job the default partition, that one's limit and whole nodes, where Slurm would."""
    default = next((name for name, each in config.partitions.items() if each.is_default), "")
    cpus = {n: {config.nodes[node].cpus for node in p.nodes} for n, p in config.partitions.items()}
    for job in jobs:
        job.queue = job.queue or default
        if not (partition := config.partitions.get(job.queue)):
            continue
        if job.estimate == math.inf:
            job.limit = partition.max_time
        if (whole_nodes or partition.is_exclusive) and cpus[job.queue]:
            _round_up_to_whole_nodes(job, cpus[job.queue])


def _round_up_to_whole_nodes(job: JobRecord, sizes_of_nodes: set[int]) -> None:
    exact = [cpus for cpus in sorted(sizes_of_nodes) if job.size % cpus == 0]
    if len(sizes_of_nodes) > 1 and not exact:
        raise InputError(
            f"job {job.id} would take whole nodes of partition {job.queue}, whose sizes differ, "
            "which is not modelled; split the partition by size"
        )
    cpus = exact[-1] if exact else max(sizes_of_nodes)
    job.nodes, job.max_nodes = max(job.nodes, math.ceil(job.size / cpus)), 0
    job.size = job.nodes * cpus


def note_unknown_names(settings: SlurmSettings, site: Platform, jobs: list[JobRecord]) -> None:
    partitions = {job.queue for job in jobs} | set(site.slurm.partitions if site.slurm else ())
    unknown = settings.partition_priorities.keys() - partitions
    if unknown := unknown | settings.qos_priorities.keys() - {job.qos for job in jobs}:
        note(f"--slurm gives a priority to {listing(sorted(unknown))}, which no job names.")

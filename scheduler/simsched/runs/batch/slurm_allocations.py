"""What Slurm makes of a job's request: whole cores or nodes, and memory that counts or not."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from simsched.base.errors import InputError
from simsched.base.notes import counted, note
from simsched.platform.model import Platform
from simsched.platform.slurm.config import Partition
from simsched.platform.slurm.settings import SlurmSettings
from simsched.workload.batch.jobs import JobRecord, Trace


@dataclass(frozen=True)
class _Nodes:
    """Those of one partition."""

    partition: Partition
    sizes: list[int]  # the different counts of CPUs, from the least
    grain: int  # CPUs are given out in multiples of this
    memories: list[float]  # the different ones that slurm.conf states, from the least


def allocate_as_slurm(
    trace: Trace, site: Platform, partitions: Mapping[str, Partition], settings: SlurmSettings
) -> None:
    """Change each job's CPUs, nodes and memory to what Slurm would give it."""

    @cache
    def nodes_of(queue: str) -> _Nodes:
        everything = Partition([host.name for host in site.workers])
        return _nodes(partitions.get(queue, everything), site, settings)

    rounded = could_share = 0
    for job in trace.jobs:
        nodes = nodes_of(job.queue)
        asked = job.size
        if not nodes.sizes:
            continue
        is_exclusive = settings.gives_whole_nodes or nodes.partition.is_exclusive
        if not job.is_running and (is_exclusive or job.is_exclusive):
            _give_whole_nodes(job, nodes.sizes)
        elif not job.is_running:
            grains = max(job.nodes, job.min_nodes, math.ceil(job.size / nodes.grain))
            job.size = grains * nodes.grain
            could_share += job.size % nodes.sizes[0] > 0
        rounded += job.size > asked
        if not settings.counts_memory:
            job.memory = 0
        elif site.slurm:
            _settle_its_memory(job, nodes, settings, trace)
    if rounded:
        note(f"Slurm gives out whole cores or nodes, so {counted(rounded, 'job')} got more CPUs.")
    if site.slurm and "gives_whole_nodes" not in settings.stated:
        if settings.obsolete_key and rounded:
            note_the_version(site, settings, "SelectType=select/linear")
        elif could_share:
            note_the_version(site, settings, "SelectType=select/cons_tres")


def note_the_version(site: Platform, settings: SlurmSettings, default: str) -> None:
    """Slurm 23.11 changed the defaults of SelectType and PriorityType."""
    version = "23.11 or later"
    if settings.obsolete_key:
        version = f"23.02 or earlier, since it has {settings.obsolete_key}"
    note(f"it is taken to be for Slurm {version}. The default there is {default}.", site.path)


def _nodes(partition: Partition, site: Platform, settings: SlurmSettings) -> _Nodes:
    members = set(partition.nodes)
    sizes = sorted({host.cores for host in site.workers if host.name in members})
    nodes = [site.slurm.nodes[name] for name in members] if site.slurm else []
    by_socket = settings.consumable.startswith("socket")
    grains = (node.cpus_per_socket if by_socket else node.cpus_per_core for node in nodes)
    memories = sorted({node.memory for node in nodes if node.memory})
    return _Nodes(partition, sizes, math.gcd(*grains) or 1, memories)


def _give_whole_nodes(job: JobRecord, sizes: list[int]) -> None:
    """Where their sizes differ, the job keeps its CPUs, and keeps others off its hosts."""
    job.is_exclusive = len(sizes) > 1
    count = max(job.nodes, job.min_nodes, math.ceil(job.size / sizes[-1]))
    if job.is_exclusive and (job.nodes or job.recorded_nodes):
        job.lie_unevenly_on(max(count, job.recorded_nodes))
    elif not job.is_exclusive:
        job.nodes = count
        job.size = count * sizes[0]
        job.min_nodes = job.max_nodes = 0


def _settle_its_memory(
    job: JobRecord, nodes: _Nodes, settings: SlurmSettings, trace: Trace
) -> None:
    fewest = max(job.min_nodes, math.ceil(job.size / nodes.sizes[-1]))
    count = job.recorded_nodes or job.nodes or fewest
    if not nodes.memories:
        if "consumable" in settings.stated and job.memory > count * 2**20:
            raise InputError(
                f"{trace.name}: job {job.id} needs memory, but a node with no RealMemory has 1 MB; "
                "add RealMemory to the NodeName lines of slurm.conf"
            )
    elif job.wants_all_memory:
        job.memory = count * nodes.memories[0]
    elif not job.memory and job.takes_default_memory:
        own = nodes.partition
        defaults = own if own.memory_per_cpu or own.memory_per_node else settings
        job.memory = defaults.memory_per_cpu * job.size or defaults.memory_per_node * count
        if job.memory and trace.shows_that_jobs_ran:
            note("Where the log shows no memory, a job has slurm.conf's default, or what fits.")
            job.memory = min(job.memory, count * nodes.memories[-1])

"""What a Slurm cluster's configuration does to a batch run: its order and its notes."""

import re
from typing import NamedTuple

from simsched.base.errors import InputError, listing
from simsched.base.notes import counted, note
from simsched.options.batch import BatchOptions
from simsched.platform.model import Platform
from simsched.platform.slurm.not_modelled import lesser_settings, oversubscribed
from simsched.platform.slurm.settings import SlurmSettings, pairs_of
from simsched.runs.batch.slurm_allocations import note_the_version
from simsched.workload.batch.jobs import JobRecord, Trace


class PolicyTraits(NamedTuple):
    """What is known of a policy only once it is loaded."""

    follows_slurm: bool  # it schedules by Slurm's settings, their priorities too
    settings: frozenset[str]  # the options that a user's class was given


def with_default_order(
    options: BatchOptions, settings: SlurmSettings, policy: PolicyTraits
) -> BatchOptions:
    if options.order is not None:
        return options
    by_priority = policy.follows_slurm and settings.is_multifactor and settings.has_weights
    return options.but(order="multifactor" if by_priority else "fcfs")


def note_on_the_priorities(
    site: Platform, options: BatchOptions, settings: SlurmSettings, policy: PolicyTraits
) -> None:
    """`options` are as they were given, with no default order."""
    decides_the_order = policy.follows_slurm and options.order is None
    if site.slurm and decides_the_order and settings.has_weights:
        if "is_multifactor" not in settings.stated:
            default = "multifactor" if settings.is_multifactor else "basic"
            note_the_version(site, settings, f"PriorityType=priority/{default}")
        elif not settings.is_multifactor:
            note("The priority weights do nothing under PriorityType=priority/basic.")
    options = with_default_order(options, settings, policy)
    is_multifactor = "multifactor" in (options.order, options.backfill_order)
    if is_multifactor and not settings.has_weights:
        note("Every priority weight is 0. Set them, as in --slurm PriorityWeightFairshare=10000.")
    elif is_multifactor and settings.qos_weight and not settings.qos_priorities:
        note("No QOS has a priority, since slurm.conf holds none. Give --slurm QOSPriority.NAME=N.")


def check_what_is_not_modelled(site: Platform, trace: Trace, ignore: tuple[str, ...]) -> None:
    """Refuse what would plainly change this run, and list the lesser settings in a note."""
    _check_submit_options(site, trace, ignore)
    if not (config := site.slurm):
        return
    named = {job.queue for job in trace.jobs}
    in_use = [name for name in config.partitions if name in named or "" in named]
    if shared := oversubscribed(config, in_use):
        if "oversubscribe" not in ignore:
            raise InputError(
                f"{config.partition_lines[shared[0]].place}: OverSubscribe=FORCE lets the jobs of "
                f"{shared[0]} share CPUs, which is not modelled; give each job CPUs of its own, "
                "with --ignore oversubscribe"
            )
        note(f"The jobs of {listing(shared)} share no CPUs, as --ignore oversubscribe asks.")
        site.ignored.add("oversubscribe")
    if lesser := lesser_settings(config, in_use, jobs_have_run=trace.is_slurms):
        note(f"settings that are not modelled: {listing(lesser, 200)}.", site.path)


def _check_submit_options(site: Platform, trace: Trace, ignore: tuple[str, ...]) -> None:
    jobs = [job for job in trace.jobs if job.lost_option]
    if not jobs:
        return
    if "submit-options" not in ignore:
        raise InputError(
            f"{trace.name}: job {jobs[0].id} cannot be replayed with its {jobs[0].lost_option}; "
            "let such jobs run without that option, with --ignore submit-options"
        )
    lost = listing(sorted({job.lost_option for job in jobs}), 200)
    left_out = f"--ignore submit-options leaves out, for {counted(len(jobs), 'job')}: {lost}."
    note(left_out, trace.name)
    site.ignored.add("submit-options")


def note_untracked_gpus(site: Platform, trace: Trace) -> None:
    if not (site.slurm and site.slurm.gpu_models and trace.is_slurms) or trace.tracks_gpus:
        return
    tracked = [v for _, key, v in pairs_of(site.slurm) if key.lower() == "accountingstoragetres"]
    if "gres/gpu" not in re.split("[,:]", ",".join(tracked).lower()):
        note(
            "AccountingStorageTRES lacks gres/gpu, so the log shows only the GPUs that are in a "
            "job's SubmitLine. A job that asked for them in its script runs without them.",
            site.path,
        )


def note_unknown_names(settings: SlurmSettings, site: Platform, jobs: list[JobRecord]) -> None:
    partitions = {job.queue for job in jobs} | set(site.slurm.partitions if site.slurm else ())
    unknown = settings.partition_priorities.keys() - partitions
    if unknown := unknown | settings.qos_priorities.keys() - {job.qos for job in jobs}:
        note(f"--slurm gives a priority to {listing(sorted(unknown))}, which no job names.")

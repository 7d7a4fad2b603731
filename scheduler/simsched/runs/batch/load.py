"""Reading and checking the inputs of a batch run. No rule is loaded here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simsched.base.columns import Column
from simsched.base.errors import InputError, choices_hint, located
from simsched.base.notes import note_inert
from simsched.base.rules import Spec, is_users
from simsched.core.batch.jobs import BatchPlan
from simsched.core.batch.penalty import Penalty
from simsched.core.batch.spread import has_a_shape
from simsched.core.batch.usage import Usage, memory_can_run_out
from simsched.files.disk import PathLike
from simsched.options.batch import BatchOptions
from simsched.platform.capabilities import capabilities
from simsched.platform.limits import Limits
from simsched.platform.machine import Machine
from simsched.platform.model import Platform
from simsched.platform.reference_speed import mean_speed, speed_of_a_generator, speed_of_a_log
from simsched.platform.slurm.settings import SlurmSettings, settings_of
from simsched.platform.topology import Topology, topology_of
from simsched.runs import shared
from simsched.runs.batch.notes import note_on_the_offered_load, note_on_the_trace
from simsched.runs.batch.requests import submit
from simsched.runs.batch.reservations import Reserved, admit_reservations
from simsched.runs.batch.slurm import note_unknown_names, note_untracked_gpus
from simsched.runs.power import set_sleep_states
from simsched.workload.batch.dependencies import dependencies_of
from simsched.workload.batch.jobs import JobRecord, Trace
from simsched.workload.batch.load import load_trace

_OPTIONS_OF_POLICY = {
    "fcfs": ("order", "ties"),
    "easy": ("order", "depth", "ties", "backfill_order"),
    "conservative": ("reassign", "order"),
    "slurm": ("order",),
}


@dataclass(frozen=True, kw_only=True)
class BatchInputs:
    """The plan, and what else is needed to make its scheduler and its result."""

    plan: BatchPlan
    given: BatchOptions  # as the user gave them
    trace: Trace
    fingerprints: dict[str, Any]
    resources: Mapping[str, Column]
    topology: Topology
    settings: SlurmSettings
    usage: Usage | None  # if more than processors is counted
    is_limited: bool  # whether more than a lack of processors can hold a job back
    reserved: Reserved
    idle_timeout: float
    may_sleep: bool


def read_inputs(platform: PathLike, workload: PathLike, given: BatchOptions) -> BatchInputs:
    site = shared.load_site(platform, given)
    usual_policy = "slurm" if site.slurm else "easy"
    options = _with_policy_values(given.but(policy=given.policy or usual_policy))
    settings = settings_of(site.slurm, options.slurm)
    idle_timeout = set_sleep_states(site, options, settings)
    trace, trace_file = load_trace(workload, options, _size(site, options))
    note_unknown_names(settings, site, trace.jobs)
    note_untracked_gpus(site, trace)
    fingerprints = shared.fingerprints(site, trace_file or str(workload), options)
    speed = options.reference_speed or _reference_speed(site, trace, options)
    unit = options.unit or trace.unit
    options = options.but(unit=unit, reference_speed=speed)
    machine = Machine(site.workers, unit)
    resources = capabilities(site)
    topology = topology_of(machine, options.levels)
    limits = submit(trace, site, machine, resources, settings, options)
    is_reserving = bool(options.reservations)
    is_limited = is_reserving or _are_limited(trace.jobs, limits, machine, resources)
    usage = None
    if is_limited or options.score is not None:
        usage = Usage(machine, resources, limits, trace.jobs, is_reserving)
    reserved = admit_reservations(options, machine, usage, resources, trace)
    stages = reserved.stages()

    has_sleep_states = any(host.sleep_states for host in site.workers)
    may_sleep = has_sleep_states and (idle_timeout < math.inf or is_users(options.policy))
    note_on_the_trace(trace, machine, resources)
    if trace.is_generated and not trace.has_profiles:
        note_on_the_offered_load(site, speed)
    plan = BatchPlan(
        platform=site,
        options=options,
        size=len(trace.jobs) + len(stages),
        origin=trace.origin,
        first_arrival=min([trace.jobs[0].submit, *(booking.start for _, booking in stages)]),
        settings=["host/model:ptask_L07"] if trace.has_parallel_tasks else [],
        jobs=trace.jobs,
        stages=stages,
        dependencies=dependencies_of(trace),
        machine=machine,
        reference_speed=speed,
        penalty=Penalty(options.penalty, topology) if options.penalty else None,
    )
    return BatchInputs(
        plan=plan,
        given=given,
        trace=trace,
        fingerprints=fingerprints,
        resources=resources,
        topology=topology,
        settings=settings,
        usage=usage,
        is_limited=is_limited,
        reserved=reserved,
        idle_timeout=idle_timeout,
        may_sleep=may_sleep,
    )


def _size(site: Platform, options: BatchOptions) -> Callable[[str], int]:
    return lambda unit: Machine(site.workers, options.unit or unit).size


def _reference_speed(site: Platform, trace: Trace, options: BatchOptions) -> float:
    if trace.has_profiles and not options.reservations:
        return mean_speed(site)  # Batsim's jobs give flops or delays, which need no speed
    if trace.is_generated and not options.reservations:
        return speed_of_a_generator(site)
    return speed_of_a_log(site)


def _with_policy_values(options: BatchOptions) -> BatchOptions:
    """`easy:depth=5` is short for `--policy easy --depth 5`."""
    if is_users(options.policy):
        return options
    spec = Spec.parse(str(options.policy))
    with located("--policy"):
        if spec.name not in _OPTIONS_OF_POLICY:
            hint = choices_hint(spec.name, [*_OPTIONS_OF_POLICY, "file.py:Name"])
            raise InputError(f"unknown name {spec.name!r}; {hint}")
        own = _OPTIONS_OF_POLICY[spec.name]
        if len(spec.positional) > len(own) or set(spec.named) - set(own):
            raise InputError(f"cannot use {options.policy!r}; {spec.name} takes {', '.join(own)}")
        values = BatchOptions.convert(dict(zip(own, spec.positional, strict=False)) | spec.named)
    for name, value in values.items():
        if getattr(options, name) != value and (flags := options.changed(name)):
            note_inert(name, f"{flags[0]} has no effect where --policy gives its own value.")
    return options.but(policy=spec.name, **values)


def _are_limited(
    jobs: list[JobRecord], limits: Limits, machine: Machine, resources: Mapping[str, Column]
) -> bool:
    return bool(
        limits.pad
        or limits.queues
        or limits.caps
        or any(map(has_a_shape, jobs))
        or memory_can_run_out(machine, resources, jobs)
        or (any(resources["architecture"]) and any(job.architecture for job in jobs))
    )

"""`simsched.run_mapreduce`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simsched.base.bounds import check_end, clock_origin
from simsched.base.errors import InputError
from simsched.base.notes import note
from simsched.base.rules import is_users
from simsched.base.tables import row_count
from simsched.base.units import with_prefix
from simsched.core.mapreduce.rules import MapReduceRules
from simsched.core.mapreduce.scenario import MapReduceOutcome, MapReduceScenario
from simsched.core.mapreduce.simulation import MapReduceSimulation
from simsched.core.mapreduce.slots import SHARED
from simsched.core.orders import Engine
from simsched.core.simulation import HostEvents
from simsched.files.disk import PathLike
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.needs import Need
from simsched.platform.capabilities import capabilities
from simsched.platform.machine import Machine
from simsched.platform.model import Host
from simsched.platform.reference_speed import speed_of_a_log
from simsched.platform.topology import racks_of
from simsched.runs.energy import HostHistory, bill_attempts
from simsched.runs.inert_options import Needs, needs_of_any_run
from simsched.runs.inputs import InputCache, Inputs
from simsched.runs.mapreduce.build import load_mapreduce_rules
from simsched.runs.mapreduce.tables import job_file_summary, metrics_and_tables
from simsched.runs.result import Result
from simsched.runs.site import random_failures, site_for
from simsched.runs.stages import Record, RunKind, Setup, takes
from simsched.workload.mapreduce.load import GENERATORS, load_jobs
from simsched.workload.mapreduce.load_pools import put_in_pools
from simsched.workload.mapreduce.model import COSTS, USUAL_SLOTS, Workload
from simsched.workload.source import workload_file

_SLOT_OPTIONS = ("map_slots", "reduce_slots")


@takes(MapReduceOptions)
def run_mapreduce(platform: PathLike, job: Any, **options: Any) -> Result:
    """Run MapReduce jobs on a platform. The keywords are `simsched mapreduce`'s options.

    `job` is a job file, or a list of jobs: a file, a generator, a DataFrame, or a dict for each.
    """
    return MAPREDUCE.run(platform, job, options)


@dataclass(frozen=True, kw_only=True)
class MapReduceSetup(Setup):
    scenario: MapReduceScenario
    options: MapReduceOptions
    is_generated: bool


def load_mapreduce(
    platform: PathLike, workload: PathLike, options: MapReduceOptions, files: InputCache
) -> Inputs[None]:
    site = files.platform(platform, options.deployment)
    return Inputs(site, str(workload), workload_file(workload, GENERATORS), None)


def _simulate(
    setup: MapReduceSetup, rules: MapReduceRules, engine: Engine
) -> tuple[MapReduceOutcome, HostEvents]:
    simulation = MapReduceSimulation(setup.scenario, rules, engine)
    simulation.run()
    return simulation.outcome(), simulation.host_events()


def _record(setup: MapReduceSetup, simulated: tuple[MapReduceOutcome, HostEvents]) -> Record:
    plan = setup.scenario
    outcome, events = simulated
    metrics, tables = metrics_and_tables(plan, outcome)
    window = plan.first_arrival, max(outcome.finishes)
    history = HostHistory(plan, events, window)
    attempts = tables["tasks"]
    energy = bill_attempts(
        history, attempts, np.ones(row_count(attempts)), attempts["compute_start"]
    )
    return Record(
        tables=tables,
        metrics=metrics,
        history=history,
        energy=energy,
        options=plan.options,
        needs=_needs(plan, is_random=setup.is_generated),
        summary={} if plan.workload.is_list else {"job": job_file_summary(plan)},
    )


def set_up_mapreduce(inputs: Inputs[None], options: MapReduceOptions) -> MapReduceSetup:
    job = inputs.source
    site = site_for(inputs.platform, options)
    workers = site.workers
    workload, file = load_jobs(
        job, options, len(workers), lambda: options.reference_speed or speed_of_a_log(site)
    )
    _note_assumptions(options, workload, workers)
    options = _resolved(options, workload, workers)
    slots = _slots(options, workers)
    if 0 in slots.get("reduce", ()) and any(each.reduces for each in workload.jobs):
        raise InputError(
            f"{job}: the reduces have no slot to run in; set reduce_slots to 1 or more"
        )
    _refuse_endless_tasks(workload, job, max(host.peak_speed for host in workers))
    pools = put_in_pools(workload, options, sum(slots.get("map") or slots[SHARED]), site.ignored)
    plan = MapReduceScenario(
        platform=site,
        machine=Machine(site.workers),
        failures=random_failures(options),
        resources=capabilities(site),
        options=options,
        size=sum(each.input_chunks + each.reduces for each in workload.jobs),
        origin=clock_origin(workload.jobs[0].submit),
        first_arrival=workload.jobs[0].submit,
        workload=workload,
        slots=slots,
        racks=racks_of(workers),
        pools=pools,
    )
    return MapReduceSetup(scenario=plan, options=options, is_generated=file is None)


def _needs(plan: MapReduceScenario, *, is_random: bool) -> Needs:
    """What the run had, of all that its options need in order to act."""
    options, jobs, workers = plan.options, plan.workload.jobs, plan.platform.workers
    places_at_random = options.chunk_placement != "spread"
    picks_a_copy_at_random = any(1 < job.dfs_replicas < len(workers) for job in jobs)
    of_any_run = needs_of_any_run(
        plan.platform,
        options,
        is_random=bool(is_random or options.noise or places_at_random or picks_a_copy_at_random),
        computes=True,
        uses_network=len(workers) > 1,
        may_sleep=False,
    )
    is_like_the_default = plan.workload.is_list and options.chunk_placement == "random"
    sizes = options.job_sizes
    return of_any_run | {
        Need.SEVERAL_JOBS: len(jobs) > 1 or bool(options.pools) or is_users(options.scheduler),
        Need.POOL_SHARES: options.scheduler != "fifo",
        Need.POOLED_JOBS: plan.workload.is_list,
        Need.REMOTE_CHUNKS: any(job.dfs_replicas < len(workers) for job in jobs),
        Need.RACKS: len(set(plan.racks)) > 1 or not is_like_the_default,
        Need.SLOTS_BY_PHASE: not options.slots,
        Need.REDUCES: any(job.reduces for job in jobs),
        Need.SWIM: bool(plan.workload.reference_speed),
        Need.JOBS_OF_OTHER_SIZES: any(
            sizes and not sizes.first <= job.input_chunks <= sizes.second for job in jobs
        ),
    }


def _resolved(
    options: MapReduceOptions, workload: Workload, workers: list[Host]
) -> MapReduceOptions:
    """With the defaults that depend on the workload and the platform filled in."""
    slots = set(_slots_by_cores(workers))
    same_slots = slots.pop() if len(slots) == 1 else None  # or else each worker has its own
    usual = {
        "scheduler": "fair" if options.pools else "fifo",
        "heartbeat": float(max(3, len(workers) // 100)),
        "chunk_placement": "hdfs" if workload.is_list else "spread",
        "reference_speed": workload.reference_speed,
        **{name: workload.slots.get(name, same_slots) for name in _SLOT_OPTIONS},
        **({} if workload.is_list else {name: getattr(workload.jobs[0], name) for name in COSTS}),
    }
    return options.but(**{name: v for name, v in usual.items() if getattr(options, name) is None})


def _slots(options: MapReduceOptions, workers: list[Host]) -> dict[str, list[int]]:
    stated = {"map": options.map_slots, "reduce": options.reduce_slots}
    if options.slots:
        stated = {SHARED: options.slots}
    return {
        kind: _slots_by_cores(workers) if count is None else [count] * len(workers)
        for kind, count in stated.items()
    }


def _slots_by_cores(workers: list[Host]) -> list[int]:
    return [max(USUAL_SLOTS, host.cores) for host in workers]


def _note_assumptions(options: MapReduceOptions, workload: Workload, workers: list[Host]) -> None:
    unstated = [
        name
        for name in _SLOT_OPTIONS
        if getattr(options, name) is None and name not in workload.slots
    ]
    if unstated and not options.slots and max(_slots_by_cores(workers)) > USUAL_SLOTS:
        note(
            f"Nothing gives {' or '.join(unstated)}, so a worker has one for each core, "
            "and at least two."
        )
    if workload.reference_speed and len(options.changed("map_rate", "reduce_rate")) < 2:
        maps, reduces = (with_prefix(r, "Bps") for r in (options.map_rate, options.reduce_rate))
        note(
            f"A SWIM trace has no run times, so maps are taken to get through {maps} and reduces "
            f"through {reduces}. --map-rate and --reduce-rate set these."
        )


def _refuse_endless_tasks(workload: Workload, name: PathLike, fastest: float) -> None:
    for job in workload.jobs:
        for phase, cost in (("map", job.map_flops), ("reduce", job.reduce_flops)):
            if not callable(cost):
                whose = f" of job {job.id!r}" if workload.is_list else ""
                check_end(job.submit + max(cost) / fastest, f"{name}: a {phase}{whose}")


MAPREDUCE = RunKind(
    name="mapreduce",
    options=MapReduceOptions,
    generators=GENERATORS,
    usual_metric="makespan",
    load=load_mapreduce,
    set_up=set_up_mapreduce,
    load_rules=lambda setup: load_mapreduce_rules(setup.options),
    simulate=_simulate,
    record=_record,
)

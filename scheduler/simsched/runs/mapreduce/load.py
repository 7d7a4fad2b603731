"""Reading the inputs of a MapReduce run, and setting it up. No rule is loaded here.

A job file runs as MRSG would run it, and a list of jobs as Hadoop would. Only this module knows
which of the two a run has. The scenario has a setting for each difference.
"""

import math
from dataclasses import dataclass
from typing import Any

from simsched.base.bounds import check_end, clock_origin
from simsched.base.errors import InputError
from simsched.base.notes import note
from simsched.base.rules import is_users
from simsched.base.units import with_prefix
from simsched.core.mapreduce.scenario import MapReduceScenario
from simsched.core.mapreduce.slots import SHARED
from simsched.files.disk import PathLike
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.needs import Need
from simsched.platform.capabilities import capabilities
from simsched.platform.machine import Machine
from simsched.platform.model import Host
from simsched.platform.reference_speed import speed_of_a_log
from simsched.platform.topology import racks_of
from simsched.runs.inert_options import Needs, needs_of_any_run
from simsched.runs.inputs import InputCache, Inputs
from simsched.runs.site import random_failures, site_for
from simsched.runs.stages import Setup
from simsched.workload.mapreduce.load import GENERATORS, JobsAsRead, jobs_for_one_run, read_jobs
from simsched.workload.mapreduce.load_pools import put_in_pools
from simsched.workload.mapreduce.model import COSTS, SLOT_KEYS, USUAL_SLOTS, Workload
from simsched.workload.source import workload_file


@dataclass(frozen=True, kw_only=True)
class MapReduceSetup(Setup):
    scenario: MapReduceScenario
    options: MapReduceOptions
    needs: Needs
    summary: dict[str, Any]  # more keys for summary.json


def load_mapreduce(
    platform: PathLike, workload: PathLike, options: MapReduceOptions, files: InputCache
) -> Inputs[JobsAsRead]:
    site = files.platform(platform, options.deployment)
    path = workload_file(workload, GENERATORS)
    given_costs = tuple(name for name in COSTS if getattr(options, name) is not None)
    jobs = files.workload(read_jobs, path, given_costs) if path else None
    return Inputs(site, str(workload), path, jobs)


def set_up_mapreduce(inputs: Inputs[JobsAsRead], given: MapReduceOptions) -> MapReduceSetup:
    site = site_for(inputs.platform, given)
    workers = site.workers

    def speed() -> float:
        return given.reference_speed or speed_of_a_log(site)

    workload = jobs_for_one_run(inputs.source, inputs.workload, given, len(workers), speed)
    _note_assumptions(given, workload, workers)
    options = _resolved(given, workload, workers)
    slots = _slots(options, workers)
    if 0 in slots.get("reduce", ()) and any(job.reduces for job in workload.jobs):
        raise InputError(
            f"{inputs.source}: the reduces have no slot to run in; set reduce_slots to 1 or more"
        )
    _refuse_endless_tasks(workload, inputs.source, max(host.peak_speed for host in workers))
    map_slots = sum(slots.get("map") or slots[SHARED])
    jobs, pools = put_in_pools(
        workload.jobs, options, map_slots, site.ignored, can_be_pooled=workload.is_list
    )
    racks = racks_of(workers)
    scenario = MapReduceScenario(
        platform=site,
        machine=Machine(workers),
        resources=capabilities(site),
        size=sum(job.input_chunks + job.reduces for job in jobs),
        origin=clock_origin(jobs[0].submit),
        first_arrival=jobs[0].submit,
        failures=random_failures(options),
        jobs=jobs,
        names_jobs=workload.is_list,
        pools=pools,
        slots=slots,
        racks=racks,
        # MRSG knows no racks, so for a job file the whole platform does not count as one.
        counts_rack_locality=workload.is_list or any(racks),
        heartbeat=options.heartbeat or 0.0,
        staggers_heartbeats=workload.is_list,
        most_a_heartbeat=math.inf if options.assign == "all" else float(options.assign),
        delays=(options.delay.first, options.delay.second) if options.delay else (0.0, 0.0),
        slow_start=options.slow_start,
        shuffle_pause=options.shuffle_pause,
        noise=options.noise,
        seed=options.seed,
    )
    return MapReduceSetup(
        scenario=scenario,
        options=options,
        needs=_needs(scenario, options, workload, is_generated=inputs.file is None),
        summary={} if workload.is_list else {"job": _job_file_summary(workload, options)},
    )


def _job_file_summary(workload: Workload, options: MapReduceOptions) -> dict[str, Any]:
    keys = ("input_chunks", "reduces", "chunk_size", "dfs_replicas")
    slots = {"map_slots": options.map_slots, "reduce_slots": options.reduce_slots}
    return {key: getattr(workload.jobs[0], key) for key in keys} | slots


def _needs(
    scenario: MapReduceScenario, options: MapReduceOptions, workload: Workload, is_generated: bool
) -> Needs:
    """What the run had, of all that its options need in order to act."""
    jobs = scenario.jobs
    workers = scenario.platform.workers
    places_at_random = options.chunk_placement != "spread"
    picks_at_random = any(1 < job.dfs_replicas < len(workers) for job in jobs)
    of_any_run = needs_of_any_run(
        scenario.platform,
        options,
        is_random=is_generated or bool(options.noise) or places_at_random or picks_at_random,
        computes=True,
        uses_network=len(workers) > 1,
        may_sleep=False,
    )
    is_like_the_default = workload.is_list and options.chunk_placement == "random"
    sizes = options.job_sizes
    return of_any_run | {
        Need.SEVERAL_JOBS: len(jobs) > 1 or bool(options.pools) or is_users(options.scheduler),
        Need.POOL_SHARES: options.scheduler != "fifo",
        Need.POOLED_JOBS: workload.is_list,
        Need.REMOTE_CHUNKS: any(job.dfs_replicas < len(workers) for job in jobs),
        Need.RACKS: len(set(scenario.racks)) > 1 or not is_like_the_default,
        Need.SLOTS_BY_PHASE: not options.slots,
        Need.REDUCES: any(job.reduces for job in jobs),
        Need.SWIM: bool(workload.reference_speed),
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
        "map_slots": workload.slots.get("map_slots", same_slots),
        "reduce_slots": workload.slots.get("reduce_slots", same_slots),
    }
    if not workload.is_list:
        usual |= {name: getattr(workload.jobs[0], name) for name in COSTS}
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
        name for name in SLOT_KEYS if getattr(options, name) is None and name not in workload.slots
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


def _refuse_endless_tasks(workload: Workload, name: str, fastest: float) -> None:
    for job in workload.jobs:
        for phase, cost in (("map", job.map_flops), ("reduce", job.reduce_flops)):
            if not callable(cost):
                whose = f" of job {job.id!r}" if workload.is_list else ""
                check_end(job.submit + max(cost) / fastest, f"{name}: a {phase}{whose}")

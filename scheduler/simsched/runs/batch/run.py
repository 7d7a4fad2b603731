"""`simsched.run_batch`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simsched.base.errors import located
from simsched.base.notes import collecting_notes
from simsched.base.processes import taking_turns
from simsched.core.batch.jobs import Schedule
from simsched.core.batch.simulation import BatchState
from simsched.engine.launch import RulesRecord, simulate, try_loading
from simsched.files.dates import on_the_clock
from simsched.files.disk import PathLike
from simsched.options.batch import BatchOptions
from simsched.results.metrics.batch import batch_metrics
from simsched.results.metrics.usage import usage_tables
from simsched.runs import shared
from simsched.runs.batch.build import load_scheduler
from simsched.runs.batch.energy import batch_energy, batch_history, measured_span
from simsched.runs.batch.load import BatchInputs, read_inputs
from simsched.runs.batch.needs import batch_needs, note_inert_slurm_settings
from simsched.runs.batch.notes import note_on_the_energy, note_on_the_schedule
from simsched.runs.batch.slurm import note_on_the_priorities, with_default_order
from simsched.runs.batch.tables import (
    dependencies_table,
    jobs_table,
    lost_table,
    priorities_table,
    snapshot,
)
from simsched.runs.inert_options import note_inert_options
from simsched.runs.result import Result
from simsched.runs.undone_work import undone_in_batch
from simsched.workload.in_memory import as_file


@taking_turns()
@collecting_notes()
@shared.takes(BatchOptions)
def run_batch(platform: PathLike, workload: Any, **options: Any) -> Result:
    """Replay rigid parallel jobs on a platform. The keywords are `simsched batch`'s options.

    The workload is a file, a generator, a DataFrame, or a list with a dict for each job.
    """
    given = BatchOptions.of(options)
    with as_file(workload) as source:
        inputs = read_inputs(platform, source, given)
        schedule, rules = simulate(inputs.plan, partial(load_scheduler, inputs), BatchState)
    return _result(inputs, schedule, rules, shared.command("batch", platform, source, given))


def check_batch(platform: PathLike, workload: PathLike, options: BatchOptions) -> None:
    inputs = read_inputs(platform, workload, options)
    try_loading(partial(load_scheduler, inputs), inputs.plan.options)


def _result(
    inputs: BatchInputs, schedule: Schedule, rules: RulesRecord, command: list[str]
) -> Result:
    plan = inputs.plan
    trace = inputs.trace
    machine = plan.machine
    chosen = with_default_order(plan.options, inputs.settings, schedule.policy_traits)
    note_on_the_priorities(plan.platform, plan.options, inputs.settings, schedule.policy_traits)
    jobs = jobs_table(trace, plan.dependencies, schedule, chosen.warmup)
    note_on_the_schedule(trace, jobs, schedule, chosen)
    note_inert_options(inputs.given, batch_needs(inputs, chosen, schedule, jobs, rules))
    note_inert_slurm_settings(inputs, chosen, schedule)
    tables, metrics = inputs.reserved.report(schedule)
    tables["lost"] = lost_table([*trace.jobs, *(record for record, _ in plan.stages)], schedule)
    history = batch_history(plan, schedule)
    span = measured_span(jobs, history)
    if energy := batch_energy(plan, schedule, history, span):
        note_on_the_energy(trace)
        of_jobs, of_stages = np.split(energy.of_owners, [len(trace.jobs)])
        jobs["consumed_energy"] = np.where(jobs["final_state"] == "REJECTED", np.nan, of_jobs)
        if "stages" in tables:
            tables["stages"]["consumed_energy"] = of_stages
    if plan.dependencies.parents:
        tables["dependencies"] = dependencies_table(trace.jobs, plan.dependencies)
    if schedule.priorities:
        tables["priorities"] = priorities_table(trace.jobs, schedule)
    tables |= usage_tables(jobs)
    warmup_jobs = jobs["warmup"].sum()  # they come first
    lost = (
        (end - start) * size for row, start, end, _, size in schedule.lost if row >= warmup_jobs
    )
    metrics["skipped_jobs"] = (trace.skipped + trace.left_out).total()
    metrics |= undone_in_batch(
        trace.jobs, inputs.reserved.verdicts, {"jobs": jobs, **tables}, plan.reference_speed
    )
    metrics["work_lost"] = sum(lost)
    if chosen.snapshot_at is not None:
        with located("--snapshot-at"):
            time = on_the_clock(chosen.snapshot_at, plan.origin)
        tables["queue"] = snapshot(trace, jobs, machine, time)
    measured = replace(history, window=span, counted_from=span[0] if warmup_jobs else -math.inf)
    return shared.run_result(
        "batch",
        {"jobs": jobs, **tables},
        shared.Workers(measured, inputs.resources, schedule.flags, energy),
        options=chosen,
        inputs=inputs.fingerprints,
        metrics=batch_metrics(
            jobs, machine.size, inputs.topology, chosen.slowdown_bound, chosen.pnorm
        )
        | metrics,
        logged=rules.logged,
        skipped=trace.skipped + trace.left_out,
        command=command,
    )

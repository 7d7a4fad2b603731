"""`simsched.run_tasks`."""

import math
import random
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simsched.base.bounds import MAX_PROCESSORS, check_count, check_end
from simsched.base.errors import InputError, located
from simsched.base.notes import collecting_notes, counted, note
from simsched.base.processes import taking_turns
from simsched.core.tasks.matching import why_unrunnable
from simsched.core.tasks.scenario import TasksPlan
from simsched.core.tasks.simulation import TasksState
from simsched.engine.launch import simulate, try_loading
from simsched.files.disk import PathLike
from simsched.options.tasks import TasksOptions
from simsched.platform.capabilities import capabilities
from simsched.platform.machine import Machine
from simsched.platform.model import Host, Platform
from simsched.platform.reference_speed import speed_of_a_log
from simsched.platform.resizes import read_resizes
from simsched.platform.shared_cores import with_split_cores
from simsched.runs import shared
from simsched.runs.energy import HostHistory, bill_attempts
from simsched.runs.inert_options import note_inert_options
from simsched.runs.power import set_sleep_states
from simsched.runs.result import Result
from simsched.runs.tasks.build import load_task_rules
from simsched.runs.tasks.needs import task_needs
from simsched.runs.tasks.notes import note_on_the_outcome
from simsched.runs.tasks.tables import metrics_and_tables
from simsched.workload.in_memory import as_file
from simsched.workload.tasks.architectures import assign_architectures
from simsched.workload.tasks.filling import filling
from simsched.workload.tasks.load import load_graph
from simsched.workload.tasks.model import Graph, TaskRecord


@taking_turns()
@collecting_notes()
@shared.takes(TasksOptions)
def run_tasks(platform: PathLike, workload: Any, **options: Any) -> Result:
    """Run a bag or a graph of tasks on a platform. The keywords are `simsched tasks`'s options.

    The workload is a file, a generator, a DataFrame, or a list with a dict for each task.
    """
    given = TasksOptions.of(options)
    with as_file(workload) as source:
        plan, workload_file = plan_tasks(platform, source, given)
        site = plan.platform
        inputs = shared.fingerprints(site, workload_file or str(source), plan.options)

        outcome, rules = simulate(plan, partial(load_task_rules, plan.options), TasksState)

    metrics, tables = metrics_and_tables(plan, outcome)
    note_on_the_outcome(plan, outcome, metrics, tables)
    is_generated = workload_file is None
    has = task_needs(plan, outcome, metrics, rules, is_generated=is_generated)
    note_inert_options(given, has)
    attempts, first_release = tables["tasks"], plan.graph.first_release
    history = HostHistory(
        Machine(site.workers),
        plan.origin,
        (first_release, np.nanmax(attempts["finish"], initial=first_release)),
        outcome.outages,
        outcome.speed_readings,
        outcome.power_changes,
    )
    energy = None
    if not plan.options.fill:  # whose times are made up
        energy = bill_attempts(history, attempts, attempts["cores"], attempts["start"])
    return shared.run_result(
        "tasks",
        tables,
        shared.Workers(history, plan.resources, outcome.flags, energy),
        options=plan.options.but(dispatch=outcome.dispatch),
        inputs=inputs,
        metrics=metrics,
        logged=rules.logged,
        command=shared.command("tasks", platform, source, given),
    )


def check_tasks(platform: PathLike, workload: PathLike, options: TasksOptions) -> None:
    plan, _ = plan_tasks(platform, workload, options)
    try_loading(partial(load_task_rules, plan.options), plan.options)


def plan_tasks(
    platform: PathLike, workload: PathLike, options: TasksOptions
) -> tuple[TasksPlan, Path | None]:
    """Read and check all the inputs. Also returns the workload's file, if it has one."""
    if options.planner and (flags := options.changed("fill", "when_full")):
        raise InputError(
            f"a plan has a place for every task; give {flags[0]} or --planner, not both"
        )
    site = shared.load_site(platform, options)
    idle_timeout = math.inf if options.fill else set_sleep_states(site, options)
    speeds = []

    def reference_speed(usual: float | None) -> float:
        speeds.append(options.reference_speed or usual or speed_of_a_log(site))
        return speeds[0]

    given, file = load_graph(workload, options, reference_speed)
    options = options.but(reference_speed=speeds[0] if speeds else None)
    has_assigned = options.assign_architectures and assign_architectures(given.tasks)
    graph = given
    if options.fill:
        with located("--fill"):
            site, graph = _filling_experiment(site, given, options.fill, options.seed)
        options = options.but(when_full="drop")
    resources = capabilities(site)
    resizes = read_resizes(options.resize, resources, graph.origin) if options.resize else []
    if reason := why_unrunnable(graph, resources, resizes):
        if options.when_full != "drop":
            raise InputError(f"{graph.name}: {reason}; change the task, or the hosts' <prop> tags")
        note(f"{reason}. Such tasks are dropped.", graph.name)
    requests = {each.requires for task in graph.tasks for each in task.implementations}
    if any(requires.memory for requires in requests):
        shared.note_unlimited_memory(resources)
    if any(requires.gpus for requires in requests):
        with located(site.path):
            check_count(int(resources["gpus"].max()) * len(site.workers), MAX_PROCESSORS, "GPUs")
    if (smallest := min(requires.need[0] for requires in requests)) < 1000:
        site = with_split_cores(site, int(np.ceil(1000 / smallest)))
    _refuse_endless_tasks(graph, site.workers)
    plan = TasksPlan(
        platform=site,
        options=options,
        size=len(graph.tasks),
        origin=graph.origin,
        first_arrival=graph.first_ready,
        graph=graph,
        workload=given,
        resources=resources,
        resizes=resizes,
        idle_timeout=idle_timeout,
        has_assigned_architectures=has_assigned,
    )
    return plan, file


def _filling_experiment(
    site: Platform, graph: Graph, share: float, seed: int
) -> tuple[Platform, Graph]:
    """Only the hosts with GPUs work, in a random order."""
    gpus = capabilities(site)["gpus"]
    workers = [host for host, count in zip(site.workers, gpus, strict=True) if count]
    if not workers:
        raise InputError(f"no worker of {site.path} has a GPU; give them the property gpus")
    if idle := len(site.workers) - len(workers):
        note(f"--fill leaves out {counted(idle, 'host')} with no GPU.")
    random.Random(f"hosts {seed}").shuffle(workers)
    fastest = max(host.peak_speed for host in workers)
    return replace(site, workers=workers), filling(graph, share * gpus.sum(), fastest, seed)


def _refuse_endless_tasks(graph: Graph, workers: list[Host]) -> None:
    fastest = max(host.peak_speed for host in workers)

    def earliest_end(task: TaskRecord) -> float:
        return task.release + min(each.flops_per_core for each in task.implementations) / fastest

    last = max(graph.tasks, key=earliest_end)
    check_end(earliest_end(last), f"{graph.name}: task {last.id!r}")

"""`simsched.run_tasks`."""

import math
import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsched.base.bounds import MAX_PROCESSORS, check_count, check_end
from simsched.base.errors import InputError, located
from simsched.base.notes import counted, note
from simsched.core.orders import Engine
from simsched.core.simulation import HostEvents
from simsched.core.tasks.matching import why_unrunnable
from simsched.core.tasks.rules import TaskRules
from simsched.core.tasks.scenario import TasksOutcome, TasksScenario
from simsched.core.tasks.simulation import TasksSimulation
from simsched.files.disk import PathLike
from simsched.options.tasks import TasksOptions
from simsched.platform.capabilities import capabilities, read_resizes
from simsched.platform.machine import Machine
from simsched.platform.model import Host, Platform
from simsched.platform.normalise import with_split_cores
from simsched.platform.reference_speed import speed_of_a_log
from simsched.runs.energy import HostHistory, bill_attempts
from simsched.runs.inputs import InputCache, Inputs
from simsched.runs.result import Result
from simsched.runs.site import note_unlimited_memory, random_failures, set_sleep_states, site_for
from simsched.runs.stages import Record, RunKind, Setup, takes
from simsched.runs.tasks.build import load_task_rules
from simsched.runs.tasks.needs import task_needs
from simsched.runs.tasks.notes import note_on_the_outcome
from simsched.runs.tasks.tables import metrics_and_tables
from simsched.workload.source import workload_file
from simsched.workload.tasks.architectures import assign_architectures
from simsched.workload.tasks.filling import filling
from simsched.workload.tasks.load import GENERATORS, load_graph
from simsched.workload.tasks.model import Graph, TaskRecord


@takes(TasksOptions)
def run_tasks(platform: PathLike, workload: Any, **options: Any) -> Result:
    """Run a bag or a graph of tasks on a platform. The keywords are `simsched tasks`'s options.

    The workload is a file, a generator, a DataFrame, or a list with a dict for each task.
    """
    return TASKS.run(platform, workload, options)


@dataclass(frozen=True, kw_only=True)
class TasksSetup(Setup):
    scenario: TasksScenario
    options: TasksOptions
    is_generated: bool


def load_tasks(
    platform: PathLike, workload: PathLike, options: TasksOptions, files: InputCache
) -> Inputs[None]:
    site = files.platform(platform, options.deployment)
    return Inputs(site, str(workload), workload_file(workload, GENERATORS), None)


def _simulate(
    setup: TasksSetup, rules: TaskRules, engine: Engine
) -> tuple[TasksOutcome, HostEvents]:
    simulation = TasksSimulation(setup.scenario, rules, engine)
    simulation.run()
    return simulation.outcome(), simulation.host_events()


def _record(setup: TasksSetup, simulated: tuple[TasksOutcome, HostEvents]) -> Record:
    plan = setup.scenario
    outcome, events = simulated
    metrics, tables = metrics_and_tables(plan, outcome, events)
    note_on_the_outcome(plan, outcome, metrics, tables)
    attempts, first_release = tables["tasks"], plan.graph.first_release
    history = HostHistory(
        plan, events, (first_release, np.nanmax(attempts["finish"], initial=first_release))
    )
    energy = None
    if not plan.options.fill:  # whose times are made up
        energy = bill_attempts(history, attempts, attempts["cores"], attempts["start"])
    return Record(
        tables=tables,
        metrics=metrics,
        history=history,
        energy=energy,
        options=plan.options.but(dispatch=outcome.dispatch),
        needs=task_needs(plan, outcome, events, metrics, is_generated=setup.is_generated),
    )


def set_up_tasks(inputs: Inputs[None], options: TasksOptions) -> TasksSetup:
    workload = inputs.source
    if options.planner and (flags := options.changed("fill", "when_full")):
        raise InputError(
            f"a plan has a place for every task; give {flags[0]} or --planner, not both"
        )
    site = site_for(inputs.platform, options)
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
        note_unlimited_memory(resources)
    if any(requires.gpus for requires in requests):
        with located(site.path):
            check_count(int(resources["gpus"].max()) * len(site.workers), MAX_PROCESSORS, "GPUs")
    if (smallest := min(requires.need[0] for requires in requests)) < 1000:
        site = with_split_cores(site, int(np.ceil(1000 / smallest)))
    _refuse_endless_tasks(graph, site.workers)
    plan = TasksScenario(
        platform=site,
        machine=Machine(site.workers),
        failures=random_failures(options),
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
    return TasksSetup(scenario=plan, options=options, is_generated=file is None)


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


TASKS = RunKind(
    name="tasks",
    options=TasksOptions,
    generators=GENERATORS,
    usual_metric="makespan",
    load=load_tasks,
    set_up=set_up_tasks,
    load_rules=lambda setup: load_task_rules(setup.options),
    simulate=_simulate,
    record=_record,
)

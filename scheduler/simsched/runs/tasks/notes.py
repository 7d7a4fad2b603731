"""What the user must know of a run of tasks."""

from typing import Any

import numpy as np

from simsched.base import units
from simsched.base.instants import is_before
from simsched.base.notes import counted, note
from simsched.base.rules import describe
from simsched.base.tables import Table, select
from simsched.core.tasks.scenario import TasksOutcome, TasksScenario
from simsched.options.tasks import TasksOptions

_FAR_FROM_THE_PLAN = 1.25  # times as long, or as short


def note_on_the_outcome(
    plan: TasksScenario, outcome: TasksOutcome, metrics: dict[str, Any], tables: dict[str, Table]
) -> None:
    options, attempts = plan.options, tables["tasks"]
    if (first_release := plan.graph.first_release) < plan.first_arrival:
        note(
            f"makespan counts from the first release, at {first_release:.15g} s, but no task is "
            f"ready before {plan.first_arrival:.15g} s. Give every task a release to change that."
        )
    _note_inputs_on_a_worker(plan)
    if options.fill:
        if "allocation" not in tables:
            note(
                "Some tasks waited or ended early, so there is no curve of allocated against "
                "arrived."
            )
        return
    if metrics["dropped_tasks"]:
        dropped = counted(metrics["dropped_tasks"], "task")
        note(f"No host had room for {dropped}. Times describe only the tasks that ran.")
    _note_distance_from_the_plan(metrics)
    if outcome.score_assumes_room and outcome.dispatch == "push" and not options.planner:
        _note_full_hosts(options, attempts)
    _note_devices(plan, select(attempts, ~np.isnan(attempts["start"])))


def _note_inputs_on_a_worker(plan: TasksScenario) -> None:
    master = plan.platform.master
    if master in plan.platform.workers and any(task.input_bytes for task in plan.graph.tasks):
        note(
            f"The inputs start on {master.name!r}, which is the master's host and a worker too, so "
            "tasks there do not fetch them. A host with the property role=master runs no task."
        )


def _note_distance_from_the_plan(metrics: dict[str, Any]) -> None:
    planned, taken = metrics["planned_makespan"], metrics["makespan"]
    if planned and taken and max(taken / planned, planned / taken) > _FAR_FROM_THE_PLAN:
        note(
            f"The run took {units.rounded(taken)} s, and the plan {units.rounded(planned)} s. "
            "A planner does not see transfers that share links, SimGrid's factors on latency and "
            "bandwidth, noise, slow hosts or failures."
        )


def _note_full_hosts(options: TasksOptions, attempts: Table) -> None:
    queued = int(is_before(attempts["inputs_arrived"], attempts["start"]).sum())
    if queued and options.when_full == "wait":
        note(
            f"Under --dispatch push, {counted(queued, 'task')} queued on a full host, which "
            f"{describe(options.score)} is not made to judge. Its default is --dispatch pull."
        )


def _note_devices(plan: TasksScenario, ran: Table) -> None:
    if plan.platform.has_wattages:
        for name, devices in (("gpus", "GPUs"), ("fpgas", "FPGAs")):
            if ran[name].any():
                note(f"The energy leaves out the power of {devices}: only cores add to the load.")
    if _some_shared_a_gpu(ran):
        note("Tasks that share a GPU are taken not to slow each other.")


def _some_shared_a_gpu(ran: Table) -> bool:
    shares = select(ran, (ran["gpus"] > 0) & (ran["gpus"] < 1))
    busy_until: dict[tuple[str, str], float] = {}
    for row in np.argsort(shares["start"]):
        gpu = shares["host"][row], shares["gpu_ids"][row]
        if gpu in busy_until and is_before(shares["start"][row], busy_until[gpu]):
            return True
        busy_until[gpu] = shares["finish"][row]
    return False

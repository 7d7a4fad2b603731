"""What the user must know of a run of tasks."""

from typing import Any

from simsched.common import units
from simsched.common.instants import is_before
from simsched.common.notes import counted, note
from simsched.common.rules import describe
from simsched.options.tasks import TasksOptions
from simsched.results.tables import Table
from simsched.runs import shared
from simsched.simulation.tasks.plan import TasksOutcome, TasksPlan
from simsched.workload.tasks.model import Graph

_FAR_FROM_THE_PLAN = 1.25  # times as long, or as short


def note_no_effect(options: TasksOptions, graph: Graph, *, has_run_times: bool) -> None:
    if options.fill:
        shared.note_no_effect(options, ("reference_speed", "order", "idle_timeout"), "under --fill")
    elif not has_run_times:
        shared.note_no_effect(options, ("reference_speed",), "on a workload that gives flops")
    if not graph.name.startswith("qr:"):
        shared.note_no_effect(options, ("tile_bytes", "tree"), "except on a qr: workload")
    if options.speculation == "none":
        shared.note_no_effect(options, ("heartbeat",), "without --speculation")
    if options.planner:
        shared.note_no_effect(options, ("dispatch", "order"), "under --planner")
        shared.note_no_effect(options, ("score",), "on tasks that keep to the plan")
    if options.fill or options.when_full == "drop":
        shared.note_no_effect(options, ("dispatch",), "when tasks are dropped")
    if options.reuse_files and not any(task.files for task in graph.tasks):
        note("The workload names no files, so --reuse-files spares only a second attempt's fetch.")


def note_on_the_outcome(
    plan: TasksPlan, outcome: TasksOutcome, metrics: dict[str, Any], tables: dict[str, Table]
) -> None:
    options, first_release = plan.options, plan.graph.first_release
    if first_release < plan.first_arrival:
        note(
            f"makespan counts from the first release, at {first_release:.15g} s, but no task is "
            f"ready before {plan.first_arrival:.15g} s. Give every task a release to change that."
        )
    if options.fill and "allocation" not in tables:
        note("Some tasks waited or ended early, so there is no curve of allocated against arrived.")
    if metrics["dropped_tasks"] and not options.fill:
        dropped = counted(metrics["dropped_tasks"], "task")
        note(f"No host had room for {dropped}. Times describe only the tasks that ran.")
    if again := metrics["bytes_fetched_again"]:
        note(
            f"Hosts fetched {units.with_prefix(again, 'B')} of files that they had fetched before, "
            f"{again / metrics['bytes_moved']:.0%} of all that moved. --reuse-files keeps them."
        )
    _note_distance_from_the_plan(metrics)
    if outcome.score_assumes_room and not options.planner:
        attempts = tables["tasks"]
        if queued := int(is_before(attempts["inputs_arrived"], attempts["start"]).sum()):
            _note_full_hosts(options, queued)


def _note_distance_from_the_plan(metrics: dict[str, Any]) -> None:
    planned, taken = metrics["planned_makespan"], metrics["makespan"]
    if planned and taken and max(taken / planned, planned / taken) > _FAR_FROM_THE_PLAN:
        note(
            f"The run took {units.rounded(taken)} s, and the plan {units.rounded(planned)} s. "
            "A planner does not see transfers that share links, nor noise, slow hosts or failures."
        )


def _note_full_hosts(options: TasksOptions, queued: int) -> None:
    if options.dispatch == "push" and options.when_full == "wait":
        note(
            f"{counted(queued, 'task')} queued on a full host, which {describe(options.score)} is "
            "not made to judge. Its system scores only hosts with room, as --dispatch pull does."
        )

"""What goes into a simulation of tasks, and what comes out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from simsched.core.phases import Phase
from simsched.core.simulation import Scenario
from simsched.core.tasks.host_queues import TaskAttempt
from simsched.core.tasks.placer import Decision
from simsched.options.tasks import TasksOptions
from simsched.platform.capabilities import Resize
from simsched.workload.tasks.model import Graph

# Tasks and hosts are still numbers here. A task that never got a host has -1.
ATTEMPT_COLUMNS = {
    **dict.fromkeys(["task_id", "attempt", "host"], "integer"),
    **dict.fromkeys(["assigned", "start", "finish"], "number"),
    "state": "text",
    **dict.fromkeys(["cores", "gpus"], "number"),
    "fpgas": "integer",
    **dict.fromkeys(["memory", "ready", "inputs_arrived", "flops", "bytes_fetched"], "number"),
    "backup": "integer",
    **dict.fromkeys(["gpu_ids", "gpu_model"], "text"),
    "boot_wait": "number",
}
DECISION_COLUMNS = {
    "task_id": "text",
    "time": "number",
    "rank": "integer",
    "host": "text",
    "score": "number",
    "tie_breaks": "text",
}


@dataclass(frozen=True, kw_only=True)
class TasksScenario(Scenario):
    options: TasksOptions
    graph: Graph
    resizes: list[Resize]
    workload: Graph  # as it was given, which differs from `graph` under --fill
    idle_timeout: float = math.inf
    has_assigned_architectures: bool = False


@dataclass
class TasksOutcome:
    attempts: list[tuple[Any, ...]] = field(default_factory=list)
    decisions: list[Decision] | None = None
    turns: list[int] = field(default_factory=list)  # tasks, as they were given out or dropped
    planned_finish: float | None = None
    planned_starts: list[float] | None = None
    score_assumes_room: bool = False
    dispatch: str = "push"  # the one that was used, which the score may decide


def rows_of(
    graph: Graph, tasks: Phase[TaskAttempt], dropped: Mapping[int, float]
) -> Iterator[tuple[Any, ...]]:
    """The cells of ATTEMPT_COLUMNS. `dropped` tells when each dropped task had become ready.

    Such a task ends with a row of attempt 0, which has what it asked for. A task whose predecessor
    failed has only a row of attempt 0.
    """
    never = [math.nan] * 3
    for task, attempts in enumerate(tasks.attempts):
        for each in attempts:
            arrived = math.nan if each.missing else each.inputs_arrived
            requires = each.assignment.implementation.requires
            yield (
                *(task, each.number, each.worker, each.assigned, each.start, each.finish),
                *(each.ending, *requires.held),
                *(each.ready, arrived, each.flops, each.bytes_fetched, each.is_backup),
                *(" ".join(map(str, each.assignment.gpus)), requires.gpu_model),
                each.assignment.boot_wait,
            )
        if task in dropped:
            requires = graph.tasks[task].implementations[0].requires
            asked = *requires.held, dropped[task], math.nan, math.nan, 0, False
            yield task, 0, -1, *never, "dropped", *asked, "", requires.gpu_model, 0
        elif not attempts:
            yield task, 0, -1, *never, "failed", 0, 0, 0, 0, *never, 0, False, "", "", 0

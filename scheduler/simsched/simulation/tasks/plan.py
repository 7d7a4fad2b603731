"""What goes into a simulation of tasks, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from simsched.common.columns import Column
from simsched.options.tasks import TasksOptions
from simsched.platform.outages import Outage
from simsched.platform.resizes import Resize
from simsched.policy.scores import Score
from simsched.policy.speculation.speculator import Speculator
from simsched.policy.stragglers import Flags
from simsched.workload.tasks.model import Graph

if TYPE_CHECKING:
    from simsched.simulation.world import World

# Tasks and hosts are still numbers here. A task that never got a host has -1.
ATTEMPT_COLUMNS = {
    **dict.fromkeys(["task_id", "attempt", "host"], "integer"),
    **dict.fromkeys(["assigned", "start", "finish"], "number"),
    "state": "text",
    **dict.fromkeys(["cores", "gpus", "fpgas"], "integer"),
    **dict.fromkeys(["memory", "ready", "inputs_arrived", "flops", "bytes_fetched"], "number"),
    "backup": "integer",
}
DECISION_COLUMNS = {
    "task_id": "text",
    "time": "number",
    "rank": "integer",
    "host": "text",
    "score": "number",
    "tie_breaks": "text",
}


@dataclass(frozen=True)
class TasksPlan:
    graph: Graph
    offered: Mapping[str, Column]
    resizes: list[Resize]
    score: Score
    speculator: Speculator
    options: TasksOptions
    settings = ()

    @property
    def origin(self) -> float:
        return self.graph.origin

    def run(self, world: "World") -> "TasksOutcome":
        from simsched.simulation.tasks.master import TasksMaster

        return TasksMaster(world, self).run()


@dataclass
class TasksOutcome:
    attempts: list[tuple[Any, ...]] = field(default_factory=list)
    decisions: list[tuple[str, float, int, str, float, str]] | None = None
    planned_finish: float | None = None
    outages: list[Outage] = field(default_factory=list)
    flags: Flags = field(default_factory=Flags)

"""What goes into a MapReduce simulation, and what comes out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simsched.options.mapreduce import MapReduceOptions
from simsched.platform.outages import Outage
from simsched.policy.mapreduce import ChooseTask, PlaceChunk
from simsched.policy.speculation.speculator import Speculator
from simsched.policy.stragglers import Flags
from simsched.workload.mapreduce import MapReduceJob

if TYPE_CHECKING:
    from simsched.simulation.world import World

ATTEMPT_COLUMNS = {
    "task_id": "text",
    "attempt": "integer",
    "host": "text",
    **dict.fromkeys(["assigned", "start", "finish"], "number"),
    **dict.fromkeys(["state", "phase", "locality"], "text"),
    "shuffle_end": "number",
    "backup": "integer",
    **dict.fromkeys(["compute_start", "closed", "flops", "bytes_fetched"], "number"),
}


@dataclass(frozen=True)
class MapReduceOutcome:
    attempts: list[tuple[Any, ...]]
    map_phase_end: float
    end: float
    flags: Flags
    outages: list[Outage]


@dataclass(frozen=True)
class MapReducePlan:
    job: MapReduceJob
    place: PlaceChunk
    choose: ChooseTask
    speculator: Speculator
    options: MapReduceOptions
    settings = ()
    origin = 0.0

    def run(self, world: "World") -> MapReduceOutcome:
        from simsched.simulation.mapreduce.master import MapReduceMaster

        return MapReduceMaster(world, self).run()

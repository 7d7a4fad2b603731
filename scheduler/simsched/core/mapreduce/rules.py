"""The rules of a MapReduce run."""

from dataclasses import dataclass

from simsched.core.mapreduce.chunks import PlaceChunk
from simsched.core.mapreduce.view import ChooseTask, Scheduler
from simsched.core.speculation.speculator import Slow


@dataclass(frozen=True)
class MapReduceRules:
    scheduler: Scheduler
    place: PlaceChunk
    choose: ChooseTask
    speculation: Slow | None

"""The rules of a MapReduce run, by name."""

from dataclasses import dataclass

from simsched.base.errors import located
from simsched.core.mapreduce.chunks import PlaceChunk
from simsched.core.mapreduce.view import ChooseTask, Scheduler
from simsched.core.speculation.speculator import Slow
from simsched.files.rules import load_rule
from simsched.options.mapreduce import MapReduceOptions
from simsched.rules.mapreduce import placement, schedulers
from simsched.runs.speculation import load_speculation

_SCHEDULERS = {"fifo": lambda: schedulers.fifo, "fair": lambda: schedulers.fair}
_CHOICES = {"locality": lambda: schedulers.locality}
_PLACEMENTS = {
    "spread": lambda: placement.spread,
    "random": lambda: placement.at_random,
    "hdfs": lambda: placement.Hdfs(),
}


@dataclass(frozen=True)
class MapReduceRules:
    scheduler: Scheduler
    place: PlaceChunk
    choose: ChooseTask
    speculation: Slow | None


def load_mapreduce_rules(options: MapReduceOptions) -> MapReduceRules:
    with located("--scheduler"):
        scheduler = load_rule(options.scheduler, "order", 2, _SCHEDULERS)
    with located("--chunk-placement"):
        place = load_rule(options.chunk_placement, "place", 3, _PLACEMENTS, optional="racks")
    with located("--task-choice"):
        choose = load_rule(options.task_choice, "choose", 4, _CHOICES, optional="offer")
    return MapReduceRules(scheduler, place, choose, load_speculation(options.speculation))

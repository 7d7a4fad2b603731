"""Loading the rules of a MapReduce run. That is for the run's own process."""

from simsched.core.mapreduce.rules import MapReduceRules
from simsched.options.mapreduce import MapReduceOptions


def load_mapreduce_rules(options: MapReduceOptions) -> MapReduceRules:
    return MapReduceRules(
        scheduler=options.load_rule("scheduler"),
        place=options.load_rule("chunk_placement"),
        choose=options.load_rule("task_choice"),
        speculation=options.load_rule("speculation"),
    )

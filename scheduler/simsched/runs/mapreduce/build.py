"""Loading the rules of a MapReduce run, and driving its simulation. This is for its own process."""

from simsched.core.mapreduce.scenario import MapReduceOutcome, MapReduceRules
from simsched.core.mapreduce.simulation import MapReduceSimulation
from simsched.core.orders import Engine
from simsched.runs.mapreduce.load import MapReduceSetup


def load_mapreduce_rules(setup: MapReduceSetup) -> MapReduceRules:
    return MapReduceRules(
        scheduler=setup.options.load_rule("scheduler"),
        place=setup.options.load_rule("chunk_placement"),
        choose=setup.options.load_rule("task_choice"),
        speculation=setup.options.load_rule("speculation"),
    )


def simulate_mapreduce(
    setup: MapReduceSetup, rules: MapReduceRules, engine: Engine
) -> MapReduceOutcome:
    simulation = MapReduceSimulation(setup.scenario, rules, engine)
    for _ in simulation.instants():
        simulation.decide()
    return simulation.outcome()

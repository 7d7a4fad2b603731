"""A formula for how much a scattered job is slowed."""

from collections.abc import Callable

from simsched.common import units
from simsched.common.errors import located
from simsched.common.processors import ProcessorSet
from simsched.common.rules import Spec
from simsched.platform.topology import Topology

Penalty = Callable[[ProcessorSet], float]  # what the run time is multiplied by


def make_penalty(rule: str, topology: Topology) -> Penalty:
    def distance(processors: ProcessorSet) -> int:
        return topology.level(processors) - topology.best(len(processors))

    def linear(factor: str) -> Penalty:
        slope = units.number(factor)
        return lambda processors: 1 + distance(processors) * slope

    def exponential(factor: str) -> Penalty:
        base = units.number.positive(factor)
        return lambda processors: base ** distance(processors)

    with located("--penalty"):
        penalty: Penalty = Spec.parse(rule).build({"linear": linear, "exponential": exponential})
    return penalty

"""A formula for how much a scattered job is slowed."""

from collections.abc import Callable

from simsched.base import units
from simsched.base.errors import located
from simsched.base.processors import ProcessorSet
from simsched.base.rules import Spec
from simsched.platform.topology import Topology


class Penalty:
    """What a job's run time is multiplied by, given its processors."""

    def __init__(self, rule: str, topology: Topology) -> None:
        self._topology = topology
        formulas = {"linear": _linear, "exponential": _exponential}
        with located("--penalty"):
            self._at_distance: Callable[[int], float] = Spec.parse(rule).build(formulas)

    def __call__(self, processors: ProcessorSet) -> float:
        topology = self._topology
        return self._at_distance(topology.level(processors) - topology.best(len(processors)))

    def worst(self) -> float:
        return max(map(self._at_distance, range(max(1, self._topology.height))))


def _linear(factor: str) -> Callable[[int], float]:
    slope = units.number(factor)
    return lambda distance: 1 + distance * slope


def _exponential(factor: str) -> Callable[[int], float]:
    base = units.number.positive(factor)
    return lambda distance: base**distance

"""A MapReduce job, as a workload gives it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simsched.base import units
from simsched.base.errors import located
from simsched.base.rules import describe, users_code

COSTS = ("map_flops", "reduce_flops", "map_output_bytes")
SLOT_KEYS = ("map_slots", "reduce_slots")
USUAL_CHUNK_SIZE = 64 * 2.0**20
USUAL_SLOTS = 2


@dataclass(frozen=True)
class MapReduceRecord:
    input_chunks: int
    map_flops: Any  # each cost is a tuple that cycles, or a function
    reduce_flops: Any = (0.0,)
    map_output_bytes: Any = (0.0,)
    reduces: int = 1
    chunk_size: float = USUAL_CHUNK_SIZE
    dfs_replicas: int = 3
    id: str = "job"
    submit: float = 0.0
    pool: str = ""

    def flops(self, phase: str, number: int) -> float:
        cost = self.map_flops if phase == "map" else self.reduce_flops
        if callable(cost):
            return _called(cost, units.flops, number)
        return float(cost[number % len(cost)])

    def input_bytes(self, reduce: int) -> list[float]:
        """What each map sends to this reduce."""
        cost = self.map_output_bytes
        maps = self.input_chunks
        if callable(cost):
            return [_called(cost, units.size, number, reduce) for number in range(maps)]
        return [float(cost[reduce % len(cost)])] * maps


@dataclass(frozen=True)
class Workload:
    jobs: list[MapReduceRecord]  # in arrival order
    is_list: bool  # and not a job file
    slots: dict[str, int] = field(default_factory=dict)  # a job file's map_slots and reduce_slots
    reference_speed: float | None = None  # if its costs came from rates


def _called(
    cost: Callable[..., object], convert: Callable[[object], float], *numbers: int
) -> float:
    with users_code(describe(cost)):
        amount = cost(*numbers)
    with located(f"{describe(cost)}({', '.join(map(str, numbers))})"):
        return convert(amount)

"""What a Batsim job does: a delay, a parallel task, or a sequence of those."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class DelayStep:
    seconds: float


@dataclass(frozen=True)
class ParallelTask:
    flops: list[float]  # for each host
    traffic: list[float]  # a matrix, row by row; the row sends to the column

    def amounts(self, hosts: int) -> tuple[list[float], list[float]]:
        return self.flops or [0.0] * hosts, self.traffic


@dataclass(frozen=True)
class HomogeneousTask:
    flops: float
    traffic: float
    spread: str = ""  # the amounts are totals, and traffic is divided among "hosts" or "pairs"

    def amounts(self, hosts: int) -> tuple[list[float], list[float]]:
        shares = {"": 1, "hosts": hosts, "pairs": max(1, hosts * (hosts - 1))}[self.spread]
        matrix = [self.traffic / shares] * hosts**2 if self.traffic else []
        matrix[:: hosts + 1] = [0.0] * hosts if matrix else []
        return [self.flops / (hosts if self.spread else 1)] * hosts, matrix


ProfileStep = DelayStep | ParallelTask | HomogeneousTask


@dataclass(frozen=True)
class JobProfile:
    name: str
    parts: "tuple[ProfileStep | JobProfile, ...]"
    repeat: int
    fails: bool  # it ends with an exit code other than 0
    step_count: int
    seconds: float  # NaN if it has a parallel task, whose length only the simulation can tell

    @property
    def is_parallel(self) -> bool:
        return math.isnan(self.seconds)

    @cached_property
    def has_delay(self) -> bool:
        return any(
            part.has_delay if isinstance(part, JobProfile) else isinstance(part, DelayStep)
            for part in self.parts
        )

    def steps(self) -> Iterator[ProfileStep]:
        for _ in range(self.repeat):
            for part in self.parts:
                if isinstance(part, JobProfile):
                    yield from part.steps()
                else:
                    yield part

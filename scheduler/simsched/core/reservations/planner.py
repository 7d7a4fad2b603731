"""Planning one request, from its last stage to its first."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from simsched.base.tables import Ints
from simsched.core.reservations.allocators import Room, aligned, greedy
from simsched.core.reservations.ledger import Block, Ledger
from simsched.core.reservations.shortage import at, lasting, shortage
from simsched.workload.reservations import Request, Stage


class Refusal(Exception):
    """Its message is the reason."""


@dataclass
class PlannedStage:
    stage: Stage
    earliest_start: int | None = None
    allocations: list[tuple[int, int, int]] = field(default_factory=list)  # start, end, containers

    @property
    def blocks(self) -> list[Block]:
        size = self.stage.capability
        return [(a, b, n * size.memory, n * size.vcores) for a, b, n in self.allocations]


@dataclass(frozen=True)
class RequestPlanner:
    capacity: tuple[int, int]  # memory, vcores
    largest: tuple[int, int]
    step: int

    def up(self, time: int) -> int:
        rounded = time + self.step - 1
        return abs(rounded) // self.step * self.step * (1 if rounded >= 0 else -1)

    def check(self, request: Request) -> None:
        stages = request.stages
        if request.deadline <= request.arrival:
            raise Refusal("the deadline is not after the arrival")
        if not stages:
            raise Refusal("it has no stages")
        if request.interpreter == "ANY":
            return
        for number, stage in enumerate(stages):
            self._check_stage(number, stage)
            if any(np.greater(_gang_size(stage), self.capacity)):
                (memory, cores) = _gang_size(stage)
                (all_memory, all_cores) = self.capacity
                raise Refusal(
                    f"stage {number}: a gang of {cores} vcores and {memory} MB is larger than "
                    f"the capacity, {all_cores} vcores and {all_memory} MB"
                )
        combine: Callable[[list[int]], int] = max if request.interpreter == "ALL" else sum
        needed = combine([s.duration for s in stages])
        window = request.deadline - request.arrival
        if window < needed:
            raise Refusal(f"its stages need {lasting(needed)}, and its window is {lasting(window)}")

    def plan(self, request: Request, agent: str, plans: list[Ledger]) -> list[PlannedStage]:
        """`plans` are the cluster's and, where a quota matters, the user's. They do not change."""
        planned = [PlannedStage(stage) for stage in request.stages]
        try:
            self._plan_stages(request, planned, agent, plans)
        finally:
            for plan in plans:
                plan.remove(block for stage in planned for block in stage.blocks)
        return planned

    def _plan_stages(
        self, request: Request, planned: list[PlannedStage], agent: str, plans: list[Ledger]
    ) -> None:
        """Each stage is added to the plans, so that the stages before it leave it room."""
        ordered = request.interpreter.startswith("ORDER")
        deadline = request.deadline // self.step * self.step
        failure = ""
        for number in reversed(range(len(planned))):
            this = planned[number]
            self._check_stage(number, this.stage)
            by_demand = ordered and agent == "aligned"
            earliest = self.by_demand(request, number, deadline) if by_demand else request.arrival
            this.earliest_start = earliest = max(self.up(earliest), request.arrival)
            this.allocations = self._allocate(this.stage, agent, (earliest, deadline), plans)
            for plan in plans:
                plan.add(this.blocks)
            if not this.allocations:
                why = self._why_no_room(this.stage, agent, (earliest, deadline), plans)
                failure = f"stage {number}: {why}"
                if request.interpreter == "ANY":
                    continue
                raise Refusal(failure)
            if request.interpreter == "ANY":
                return
            if request.interpreter == "ORDER_NO_GAP":
                _refuse_gaps(number, this, deadline if number < len(planned) - 1 else None)
            deadline = this.allocations[0][0] if ordered else deadline
        if failure:
            raise Refusal(f"no stage fits; {failure}")

    def _why_no_room(
        self, stage: Stage, agent: str, window: tuple[int, int], plans: list[Ledger]
    ) -> str:
        def fits(variant: Stage, some_plans: list[Ledger]) -> bool:
            return bool(self._allocate(variant, agent, window, some_plans))

        return shortage(stage, window, self.up(stage.duration), plans, fits)

    def by_demand(self, request: Request, number: int, deadline: int) -> int:
        """The stage gets a share of the slack that follows its weight among those up to it."""
        if number == 0:
            return request.arrival
        stages = request.stages[: number + 1]
        weights = [s.duration * s.capability.memory * s.containers for s in stages]
        slack = deadline - request.arrival - sum(self.up(stage.duration) for stage in stages)
        ratio = weights[-1] / sum(weights) if sum(weights) else 0.0
        return self.up(int(deadline - self.up(stages[-1].duration) - slack * ratio))

    def _check_stage(self, number: int, stage: Stage) -> None:
        if stage.gang < 1 or stage.containers < 1 or stage.duration < 1:
            raise Refusal(
                f"stage {number}: containers, concurrency and duration must be at least 1"
            )
        if stage.containers % stage.gang:
            raise Refusal(f"stage {number}: its containers are not a multiple of its concurrency")
        if stage.capability.memory > self.largest[0] or stage.capability.vcores > self.largest[1]:
            memory, vcores = self.largest
            raise Refusal(
                f"stage {number}: a container is over the largest, {memory} MB and {vcores} vcores"
            )

    def _allocate(
        self, stage: Stage, agent: str, window: tuple[int, int], plans: list[Ledger]
    ) -> list[tuple[int, int, int]]:
        (earliest, deadline) = window
        length = self.up(stage.duration)
        if deadline - earliest < length:
            return []
        loads = [plan.load(earliest // self.step * self.step, deadline) for plan in plans]
        times = reduce(np.union1d, [load.times for load in loads])
        free = np.minimum.reduce(
            [
                np.array(plan.capacity)[:, None] - load.at(times)
                for plan, load in zip(plans, loads, strict=True)
            ]
        )
        gangs = stage.containers // stage.gang
        size = _gang_size(stage)
        fits: Ints = np.full(len(times), gangs)
        for resource in (0, 1):
            if size[resource]:
                fits = np.minimum(fits, np.maximum(free[resource], 0) // size[resource])
        allocate = aligned if agent == "aligned" else greedy
        placement = allocate(
            Room(earliest, deadline, times, fits, loads[0], self.step), gangs, length, size[0]
        )
        return [(t, t + length, n * stage.gang) for t, n in sorted((placement or {}).items())]


def _gang_size(stage: Stage) -> tuple[int, int]:
    return stage.gang * stage.capability.memory, stage.gang * stage.capability.vcores


def _refuse_gaps(number: int, planned: PlannedStage, successor_start: int | None) -> None:
    reached = planned.allocations[0][0]
    for start, end, _ in planned.allocations:
        if start > reached:
            raise Refusal(f"stage {number}: it would have a gap from {at(reached)} to {at(start)}")
        reached = end
    if successor_start is not None and reached < successor_start:
        raise Refusal(
            f"stage {number}: it would end at {at(reached)}, leaving a gap before the next"
        )

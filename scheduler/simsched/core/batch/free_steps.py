"""The timeline of a cluster: its free processors, and its loads, in each step."""

from simsched.base.instants import INSTANT
from simsched.base.processors import ProcessorSets
from simsched.core.batch.allocator import Allocation, Allocator
from simsched.core.batch.loads import Load, LoadSteps
from simsched.core.timeline import Timeline


class FreeSteps(Timeline[Allocation]):
    def __init__(self, allocator: Allocator, now: float) -> None:
        super().__init__(now, INSTANT)
        self.processors = ProcessorSets(allocator.machine.everything)
        self.loads = LoadSteps(allocator.usage.size) if allocator.usage else None
        self._idle_load = allocator.idle_load

    def first_with(self, count: int, step: int) -> int:
        """The first step from this one on with this many processors free, or one past the last."""
        counts = self.processors.counts
        while step < len(self.times):
            self.work_out(step)
            for known in range(step, self.known):
                if counts[known] >= count:
                    return known
            step = self.known
        return step

    def peak(self, first: int, stop: int) -> Load:
        return self.loads.peak(first, stop) if self.loads else self._idle_load

    def _split(self, step: int) -> None:
        self.processors.split(step)
        if self.loads:
            self.loads.split(step)

    def _drop(self, first: int, stop: int) -> None:
        self.processors.drop(first, stop)
        if self.loads:
            self.loads.drop(first, stop)

    def _subtract(self, first: int, stop: int, amount: Allocation) -> None:
        self.processors.take_out(first, stop, amount.processors)
        if self.loads and amount.demand:
            self.loads.change(first, stop, amount.demand, 1)

    def _add(self, first: int, stop: int, amount: Allocation) -> None:
        self.processors.put_back(first, stop, amount.processors)
        if self.loads and amount.demand:
            self.loads.change(first, stop, amount.demand, -1)

    def _is_like_previous(self, step: int) -> bool:
        same_processors = self.processors.is_like_previous(step)
        return same_processors and (not self.loads or self.loads.same_as_previous(step))

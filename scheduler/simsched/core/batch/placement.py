"""The built-in placements. Each picks `size` of the free processors, or refuses."""

import math
from collections.abc import Iterable

from simsched.base.processors import NO_PROCESSORS, ProcessorSet, span
from simsched.platform.topology import Topology


def use_up(parts: Iterable[ProcessorSet], size: int) -> ProcessorSet | None:
    """All of each part in turn, and the lowest of the last one needed. None if they are too few."""
    chosen = NO_PROCESSORS
    for part in parts:
        chosen |= part.lowest(size - len(chosen))
        if len(chosen) == size:
            return chosen
    return None


class FirstFit:
    """The lowest free processors."""

    can_refuse = False

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet:
        return free.lowest(size)


class Contiguous:
    """The first range that is long enough or, if it may not refuse, the longest ranges."""

    def __init__(self, *, can_refuse: bool) -> None:
        self.can_refuse = can_refuse

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        if self.can_refuse:
            runs = [run for run in free.runs() if len(run) >= size]
        else:
            runs = sorted(free.runs(), key=len, reverse=True)
        return use_up((span(run.start, run.stop) for run in runs), size)


class Local:
    """The smallest blocks, the freest first. It refuses to use more of them than the job needs."""

    def __init__(self, *, can_refuse: bool) -> None:
        self.can_refuse = can_refuse

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        counts = topology.counts(1, free)
        freest_first = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
        if self.can_refuse:
            del freest_first[math.ceil(size / topology.largest(1)) :]
            if sum(counts[block] for block in freest_first) < size:
                return None
        return use_up((free & topology.block(1, block) for block in freest_first), size)


class OneBlock:
    """One block, as low in the topology as can be. It refuses to go above the best height."""

    def __init__(self, *, can_refuse: bool, preference: int) -> None:
        self.can_refuse = can_refuse
        self._preference = preference  # 0 for the lowest block, 1 for the fewest free, -1 the most

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        best = topology.best(size)
        for height in [best] if self.can_refuse else range(best, topology.height + 1):
            counts = enumerate(topology.counts(height, free))
            ranked = [(count * self._preference, block) for block, count in counts if count >= size]
            if ranked:
                return (free & topology.block(height, min(ranked)[1])).lowest(size)
        return None

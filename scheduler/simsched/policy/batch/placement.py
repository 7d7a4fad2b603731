"""The built-in placements. Each picks `size` of the free processors, or refuses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from simsched.common.processors import ProcessorSet, from_bits, lowest_bits, runs_of, span
from simsched.platform.topology import Topology, levels_of


def use_up(parts: Iterable[int], size: int) -> ProcessorSet | None:
    """All of each part in turn, and the lowest of the last one needed."""
    chosen = 0
    for bits in parts:
        if (count := bits.bit_count()) >= size:
            return from_bits(chosen | lowest_bits(bits, size))
        chosen, size = chosen | bits, size - count
    return None


@dataclass(frozen=True)
class FirstFit:
    can_refuse = False

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        return use_up([free.bits], size)


@dataclass(frozen=True)
class Contiguous:
    can_refuse: bool

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        runs = runs_of(free.bits)
        if self.can_refuse:
            runs = [(first, stop) for first, stop in runs if stop - first >= size][:1]
        longest_first = sorted(runs, key=lambda run: run[0] - run[1])
        return use_up((span(*run) for run in longest_first), size)


@dataclass(frozen=True)
class Local:
    can_refuse: bool

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        clusters = levels_of(topology)[0]
        counts = clusters.free_counts(free.bits)
        freest_first = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
        if self.can_refuse:
            del freest_first[-(-size // clusters.largest) :]
            if sum([counts[cluster] for cluster in freest_first]) < size:
                return None
        return use_up((free.bits & clusters.bits(cluster) for cluster in freest_first), size)


@dataclass(frozen=True)
class OneBlock:
    can_refuse: bool
    preference: int  # 0 for the lowest block, 1 for the fewest free, -1 for the most

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        best = topology.best(size)
        for level in levels_of(topology)[best - 1 : best if self.can_refuse else None]:
            counts = level.free_counts(free.bits)
            if max(counts) >= size:
                ranked = [
                    (n * self.preference, block) for block, n in enumerate(counts) if n >= size
                ]
                return from_bits(lowest_bits(free.bits & level.bits(min(ranked)[1]), size))
        return None


PLACEMENTS: dict[str, Callable[[], object]] = {
    "first-fit": FirstFit,
    "prefer-contiguous": lambda: Contiguous(can_refuse=False),
    "contiguous": lambda: Contiguous(can_refuse=True),
    "prefer-local": lambda: Local(can_refuse=False),
    "local": lambda: Local(can_refuse=True),
    "prefer-level": lambda: OneBlock(can_refuse=False, preference=0),
    "prefer-level-smallest": lambda: OneBlock(can_refuse=False, preference=1),
    "prefer-level-biggest": lambda: OneBlock(can_refuse=False, preference=-1),
    "level": lambda: OneBlock(can_refuse=True, preference=0),
    "level-smallest": lambda: OneBlock(can_refuse=True, preference=1),
    "level-biggest": lambda: OneBlock(can_refuse=True, preference=-1),
}

"""The built-in placements. Each picks `size` of the free processors, or refuses."""

from collections.abc import Callable, Iterable

from simsched.common.processors import ProcessorSet, from_bits, lowest_bits, runs_of, span
from simsched.platform.topology import Topology, levels_of


def use_up(parts: Iterable[int], size: int) -> int:
    """All of each part in turn, and the lowest of the last one needed. 0 if they are too few."""
    chosen = 0
    for bits in parts:
        if (count := bits.bit_count()) >= size:
            return chosen | lowest_bits(bits, size)
        chosen, size = chosen | bits, size - count
    return 0


class BuiltIn:
    def __init__(self, *, can_refuse: bool) -> None:
        self.can_refuse = can_refuse

    def place(self, free: ProcessorSet, size: int, topology: Topology) -> ProcessorSet | None:
        return from_bits(self.pick(free.bits, size, topology)) or None

    def pick(self, free: int, size: int, topology: Topology) -> int:
        """The same on bit masks, with 0 for a refusal."""
        raise NotImplementedError


class FirstFit(BuiltIn):
    def pick(self, free: int, size: int, topology: Topology) -> int:
        bits = lowest_bits(free, size)
        return bits if bits.bit_count() == size else 0


class Contiguous(BuiltIn):
    def pick(self, free: int, size: int, topology: Topology) -> int:
        runs = runs_of(free)
        if self.can_refuse:
            runs = [(first, stop) for first, stop in runs if stop - first >= size][:1]
        longest_first = sorted(runs, key=lambda run: run[0] - run[1])
        return use_up((span(*run) for run in longest_first), size)


class Local(BuiltIn):
    def pick(self, free: int, size: int, topology: Topology) -> int:
        clusters = levels_of(topology)[0]
        counts = clusters.free_counts(free)
        freest_first = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
        if self.can_refuse:
            del freest_first[-(-size // clusters.largest) :]
            if sum([counts[cluster] for cluster in freest_first]) < size:
                return 0
        return use_up((free & clusters.bits(cluster) for cluster in freest_first), size)


class OneBlock(BuiltIn):
    def __init__(self, *, can_refuse: bool, preference: int) -> None:
        super().__init__(can_refuse=can_refuse)
        self._preference = preference  # 0 for the lowest block, 1 for the fewest free, -1 the most

    def pick(self, free: int, size: int, topology: Topology) -> int:
        for level in levels_of(topology):
            if level.largest >= size:
                if inside := level.block_with(free, size, self._preference):
                    return lowest_bits(inside, size)
                if self.can_refuse:
                    break
        return 0


PLACEMENTS: dict[str, Callable[[], object]] = {
    "first-fit": lambda: FirstFit(can_refuse=False),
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

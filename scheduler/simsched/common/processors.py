"""Sets of processor numbers."""

import operator
from collections.abc import Iterable, Iterator

Run = tuple[int, int]  # consecutive numbers: the first, and one past the last


class ProcessorSet:
    """An immutable set of processor numbers, which iterates from the lowest.

    It has `len`, `in`, `&`, `|`, `-` and `<=`, and prints as ranges: `0-3 7`.
    """

    __slots__ = ("bits",)
    bits: int  # processor p is in the set when bit p is set

    def __init__(self, numbers: Iterable[int] = ()) -> None:
        self.bits = 0
        for number in numbers:
            self.bits |= 1 << operator.index(number)

    def lowest(self, count: int) -> "ProcessorSet":
        """The `count` lowest numbers, or all if there are fewer."""
        return from_bits(lowest_bits(self.bits, count))

    def runs(self) -> list[range]:
        """The maximal ranges of consecutive numbers, from the lowest."""
        return [range(*run) for run in runs_of(self.bits)]

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __bool__(self) -> bool:
        return self.bits != 0

    def __iter__(self) -> Iterator[int]:
        return (number for run in self.runs() for number in run)

    def __contains__(self, number: int) -> bool:
        return number >= 0 and bool(self.bits >> int(number) & 1)

    def __and__(self, other: "ProcessorSet") -> "ProcessorSet":
        return from_bits(self.bits & other.bits)

    def __or__(self, other: "ProcessorSet") -> "ProcessorSet":
        return from_bits(self.bits | other.bits)

    def __sub__(self, other: "ProcessorSet") -> "ProcessorSet":
        return from_bits(self.bits & ~other.bits)

    def __le__(self, other: "ProcessorSet") -> bool:
        return self.bits & other.bits == self.bits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessorSet) and self.bits == other.bits

    def __hash__(self) -> int:
        return hash(self.bits)

    def __str__(self) -> str:
        return format_runs(runs_of(self.bits))

    def __repr__(self) -> str:
        return f"<ProcessorSet {self}>"


class RunSet(ProcessorSet):
    """A set whose bits are worked out only if somebody asks."""

    __slots__ = ("_runs",)

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs

    @property
    def bits(self) -> int:  # type: ignore[override]
        return sum([span(*run) for run in self._runs])


def from_bits(bits: int) -> ProcessorSet:
    processors = ProcessorSet.__new__(ProcessorSet)
    processors.bits = bits
    return processors


def span(first: int, stop: int) -> int:
    return ((1 << (stop - first)) - 1) << first


def lowest_bits(bits: int, count: int) -> int:
    if count == 1 or not bits:
        return bits & -bits
    first = (bits & -bits).bit_length() - 1
    rest = bits >> first
    # A window can hold `count` only once it has grown by as many places as are still missing.
    width = count
    for _ in range(8):
        window = rest & ((1 << width) - 1)
        missing = count - window.bit_count()
        if not missing:
            return window << first
        width += missing
    return (rest & ((1 << _width_holding(rest, count)) - 1)) << first


def _width_holding(bits: int, count: int) -> int:
    """How many of the low places hold `count` set bits. Each step halves the number it works on."""
    width, length = 0, bits.bit_length()
    while length > 1:
        half = length // 2
        low = bits & ((1 << half) - 1)
        held = low.bit_count()
        if held >= count:
            bits, length = low, half
        else:
            bits, length, width, count = bits >> half, length - half, width + half, count - held
    return width + 1


def runs_of(bits: int) -> list[Run]:
    if not bits:
        return []
    first = (bits & -bits).bit_length() - 1
    bits >>= first
    if not bits & (bits + 1):
        return [(first, first + bits.bit_length())]
    runs = []
    while bits:
        stop = bits.bit_length()
        holes = bits ^ ((1 << stop) - 1)
        start = holes.bit_length()
        runs.append((first + start, first + stop))
        bits = holes ^ ((1 << start) - 1)
    return runs[::-1]


def format_runs(runs: Iterable[Run]) -> str:
    words = []
    for first, stop in runs:
        words.append(f"{first}-{stop - 1}" if stop - first > 1 else f"{first}")
    return " ".join(words)

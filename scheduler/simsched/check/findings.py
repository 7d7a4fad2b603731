"""What an audit reports, and the ways to find who is in another's way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from heapq import heappop, heappush
from typing import NamedTuple

from simsched.base.processors import NO_PROCESSORS, ProcessorSet, parse_runs

# Batsim writes six decimals, so two of its times can be off by a microsecond each.
TOLERANCE = 2.5e-6


class Audit(NamedTuple):
    checked: str  # such as "1,000 jobs"
    faults: list[str]  # as they are printed


class Stay(NamedTuple):
    """An attempt, a reserved window or an outage, on some processors."""

    start: float
    finish: float
    name: str
    ranges: str
    is_outage: bool = False


class Clash(NamedTuple):
    earlier: Stay
    later: Stay
    processors: ProcessorSet

    @property
    def involves_an_outage(self) -> bool:
        return self.earlier.is_outage or self.later.is_outage

    def __str__(self) -> str:
        both = f"{self.earlier.name} and {self.later.name}"
        return f"{both} both use processors {self.processors} at {self.later.start:.15g}"


def overlaps(stays: Iterable[Stay]) -> Iterator[Clash]:
    present: list[tuple[float, Stay, int, ProcessorSet]] = []  # a heap, by finish
    busy = NO_PROCESSORS
    tangled = False
    lasting = sorted(stay for stay in stays if stay.finish - stay.start > TOLERANCE)
    for number, stay in enumerate(lasting):
        while present and present[0][0] <= stay.start + TOLERANCE:
            busy -= heappop(present)[-1]
        own = parse_runs(stay.ranges)
        # After one clash, `busy` no longer tells who is present, so compare with everyone.
        if tangled or busy & own:
            tangled = True
            for _, other, _, theirs in present:
                if both := own & theirs:
                    yield Clash(other, stay, both)
        busy |= own
        heappush(present, (stay.finish, stay, number, own))


class Holding(NamedTuple):
    """A part of something that has a capacity: a host's memory or GPUs, an array's throttle."""

    stay: Stay
    place: str
    amount: float


def overloads(holdings: Iterable[Holding], capacity: Mapping[str, float]) -> Iterator[Holding]:
    """Each holding that takes its place over its capacity as it starts."""
    changes = []
    for each in holdings:
        if each.amount and each.stay.finish - each.stay.start > TOLERANCE:
            changes.append((each.stay.start, each.amount, each))
            changes.append((each.stay.finish - TOLERANCE, -each.amount, each))
    used: defaultdict[str, float] = defaultdict(float)
    for _, amount, each in sorted(changes):
        used[each.place] += amount
        if amount > 0 and used[each.place] > capacity[each.place]:
            yield each

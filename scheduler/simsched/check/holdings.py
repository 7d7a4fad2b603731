"""What jobs hold of something that has a capacity: a host's memory or GPUs, an array's throttle."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from simsched.base.processors import parse_runs
from simsched.base.tables import Record
from simsched.check.findings import TOLERANCE


class Holding(NamedTuple):
    holder: str
    start: float
    finish: float
    place: str
    amount: float


class Hosts:
    def __init__(self, rows: Sequence[Record]) -> None:
        self._rows = rows
        self._firsts = [int(host["processors"].partition("-")[0]) for host in rows]

    def capacities(self, resource: str) -> dict[str, float]:
        return {host["host"]: host[resource] for host in self._rows}

    def counts(self, ranges: str) -> dict[str, int]:
        """How many of these processors each host has, in worker order."""
        counts = Counter(bisect_right(self._firsts, number) - 1 for number in parse_runs(ranges))
        return {self._rows[row]["host"]: count for row, count in counts.items()}


def overloads(holdings: Iterable[Holding], capacity: Mapping[str, float]) -> Iterator[Holding]:
    """Each holding that takes its place over its capacity as it starts."""
    changes = []
    for each in holdings:
        if each.amount and each.finish - each.start > TOLERANCE:
            changes += [
                (each.start, each.amount, each),
                (each.finish - TOLERANCE, -each.amount, each),
            ]
    used: defaultdict[str, float] = defaultdict(float)
    for _, amount, each in sorted(changes):
        used[each.place] += amount
        if amount > 0 and used[each.place] > capacity[each.place]:
            yield each

"""When a task would start at the back of each host's queue."""

import math

import numpy as np

from simsched.base.columns import Column
from simsched.core.timeline import FreeAmounts
from simsched.workload.tasks.model import Need


class Forecast:
    """A host starts its tasks in order, so its timeline begins at the start of its last task."""

    def __init__(self, capacity: Column) -> None:
        self._timelines = [FreeAmounts(amounts) for amounts in capacity.T.tolist()]
        self._starts: dict[Need, tuple[Column, set[int]]] = {}  # and the hosts that are out of date

    def starts(self, need: Need) -> Column:
        if need not in self._starts:
            hosts = len(self._timelines)
            self._starts[need] = np.zeros(hosts), set(range(hosts))
        starts, stale = self._starts[need]
        while stale:
            host = stale.pop()
            starts[host] = self.start(host, need)
        return starts

    def start(self, host: int, need: Need) -> float:
        return self._timelines[host].earliest(need, -math.inf, 0)

    def book(self, host: int, need: Need, start: float, end: float) -> None:
        timeline = self._timelines[host]
        timeline.advance(max(start, timeline.times[0]))
        timeline.take(start, end, need)
        self._outdate(host)

    def clear(self, host: int) -> None:
        self._timelines[host] = FreeAmounts(self._timelines[host].capacity)
        self._outdate(host)

    def _outdate(self, host: int) -> None:
        for _, stale in self._starts.values():
            stale.add(host)

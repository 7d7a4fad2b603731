"""When a task would start at the back of each host's queue."""

import math
from bisect import insort
from operator import add, le, sub

import numpy as np

from simsched.common.columns import Column
from simsched.workload.tasks.model import Need


class Forecast:
    def __init__(self, capacity: Column) -> None:
        self._capacity: list[list[float]] = capacity.T.tolist()
        self._last_start = [0.0] * len(self._capacity)
        self._active: list[list[tuple[float, Need]]] = [[] for _ in self._capacity]  # by their end
        self._starts: dict[Need, tuple[Column, set[int]]] = {}  # and the hosts that are out of date

    def starts(self, need: Need) -> Column:
        if need not in self._starts:
            hosts = len(self._capacity)
            self._starts[need] = np.zeros(hosts), set(range(hosts))
        starts, stale = self._starts[need]
        while stale:
            host = stale.pop()
            starts[host] = self.start(host, need)
        return starts

    def start(self, host: int, need: Need) -> float:
        time, used = self._last_start[host], list(need)
        for _, held in self._active[host]:
            used = list(map(add, used, held))
        for end, held in self._active[host]:
            if all(map(le, used, self._capacity[host])):
                return time
            time, used = max(time, end), list(map(sub, used, held))
        return time if all(map(le, used, self._capacity[host])) else math.inf

    def book(self, host: int, need: Need, start: float, end: float) -> None:
        self._last_start[host] = max(start, self._last_start[host])
        self._active[host] = [entry for entry in self._active[host] if entry[0] > start]
        insort(self._active[host], (end, need))
        self._outdate(host)

    def clear(self, host: int) -> None:
        self._last_start[host], self._active[host] = 0.0, []
        self._outdate(host)

    def _outdate(self, host: int) -> None:
        for _, stale in self._starts.values():
            stale.add(host)

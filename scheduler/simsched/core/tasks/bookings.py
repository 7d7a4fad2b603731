"""When each host has room, under the plan so far."""

import math
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.core.tasks.matching import Kind, Matcher, kind_of
from simsched.core.timeline import FreeAmounts
from simsched.workload.tasks.model import Graph

TIE = 1e-9  # seconds


class Bookings:
    """A host starts its tasks in the order they were booked, unless gaps are filled."""

    def __init__(self, graph: Graph, matcher: Matcher) -> None:
        self.fills_gaps = False
        numbers: dict[Kind, int] = {}
        self._kind_of = np.array(
            [numbers.setdefault(kind_of(t), len(numbers)) for t in graph.tasks]
        )
        offers = list(map(matcher.offer, numbers))
        self._needs = np.array([offer.need.T for offer in offers])  # by kind, host and resource
        self._able = np.array([offer.able for offer in offers])
        self._timelines = [FreeAmounts(room, tolerance=TIE) for room in matcher.capacity.T.tolist()]
        self._last_start = [0.0] * len(self._timelines)
        self._last_finish = np.zeros(len(self._timelines))
        self._free_from = np.where(self._able, 0.0, math.inf)  # by kind and host
        self._changed: set[int] = set()  # the hosts for which that is out of date

    def free_from(self, tasks: Any) -> Column:
        """When each host has room for each task, after it has started all that is booked."""
        while self._changed:
            host = self._changed.pop()
            times, free = self._timelines[host].steps_from(self._last_start[host])
            fits = (self._needs[:, host, None] <= np.array(free)).all(axis=-1)
            first = np.maximum(self._last_start[host], np.array(times)[fits.argmax(axis=1)])
            self._free_from[:, host] = np.where(self._able[:, host], first, math.inf)
        free_from: Column = self._free_from[self._kind_of[tasks]]
        return free_from

    def starts(self, tasks: Any, arrivals: Column, run_times: Column) -> Column:
        """The earliest on each host, for one task or in a row for each of several."""
        if not self.fills_gaps:
            return np.maximum(arrivals, self.free_from(tasks))
        starts = arrivals.copy()
        contested = (arrivals < self._last_finish) & (run_times < math.inf)
        for *row, host in np.argwhere(contested).tolist():
            cell = (*row, host)
            need = self._needs[self._kind_of[tasks[tuple(row)]], host].tolist()
            starts[cell] = self._timelines[host].earliest(need, arrivals[cell], run_times[cell])
        return starts

    def book(self, task: int, host: int, arrival: float, run_time: float) -> float:
        """Returns the task's start."""
        timeline, need = (
            self._timelines[host],
            tuple(self._needs[self._kind_of[task], host].tolist()),
        )
        not_before = arrival if self.fills_gaps else max(arrival, self._last_start[host])
        start = timeline.earliest(need, not_before, run_time)
        timeline.take(start, start + run_time, need)
        self._last_start[host] = max(self._last_start[host], start)
        self._last_finish[host] = max(self._last_finish[host], start + run_time)
        self._changed.add(host)
        return start

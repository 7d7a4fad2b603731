"""Estimated run times, transfer times and ranks, from nominal speeds and idle links."""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from simsched.base.columns import Column, read_only
from simsched.core.tasks.matching import Matcher, Offer, fastest_first, kind_of
from simsched.workload.tasks.model import Graph

MASTER = -1  # as a source of data
# From a source to a worker: the route's latency, and its seconds for each byte. Infinite if none.
Route = Callable[[int, int], tuple[float, float]]

_HOSTS_SAMPLED = 40


class Estimates:
    def __init__(self, graph: Graph, speed: Column, route: Route) -> None:
        self._graph = graph
        self._speed = speed
        self._route = route
        self._routes_from = cache(self._all_routes_from)

    def run_times(self, task: int, offer: Offer) -> Column:
        """Infinite on the hosts that cannot run it."""
        implementations = fastest_first(self._graph.tasks[task])
        flops = np.array([each.flops_per_core for each in implementations])[offer.choice]
        return np.where(offer.able, flops / self._speed, math.inf)

    def arrivals(self, time: float, source: int, size: float | Column) -> Column:
        """When each host would have bytes that leave at this time. `size` may differ by host."""
        latency, slowness = self._routes_from(source)
        with np.errstate(invalid="ignore"):  # no bytes, over no route
            return np.where(size, time + latency + size * slowness, time)

    def transfer_time(self, source: int, host: int, size: float) -> float:
        latency, slowness = self._route(source, host)
        return latency + size * slowness

    def mean_transfer(self, size: float) -> float:
        return self._mean_route[0] + size * self._mean_route[1] if size else 0

    def mean_run_time(self, task: int, matcher: Matcher) -> float:
        """Over the hosts that can run it."""
        offer = matcher.offer(kind_of(self._graph.tasks[task]))
        return float(self.run_times(task, offer)[offer.rows].mean()) if len(offer.rows) else 0

    def upward_ranks(self, matcher: Matcher) -> Column:
        """The longest path from each task to the end, in mean run times and transfer times."""
        graph = self._graph
        ranks = [0.0] * len(graph.tasks)
        for task in reversed(graph.in_order()):
            onward = (ranks[next_] + self.mean_transfer(n) for next_, n in graph.successors[task])
            rank = self.mean_run_time(task, matcher) + max(onward, default=0)
            ranks[task] = float(f"{rank:.12g}")  # so that equal paths stay equal
        return read_only(np.array(ranks))

    def _all_routes_from(self, source: int) -> Column:
        return np.array([self._route(source, host) for host in range(len(self._speed))]).T

    @cached_property
    def _mean_route(self) -> tuple[float, float]:
        hosts = len(self._speed)
        sample = range(0, hosts, math.ceil(hosts / _HOSTS_SAMPLED))
        routes = [self._route(a, b) for a in sample for b in sample if a != b]
        latency, slowness = np.mean([r for r in routes if r[0] < math.inf] or [(0, 0)], axis=0)
        return float(latency), float(slowness)

"""Planners that look only at the ready tasks, and put each at the back of a host's queue."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simsched import TaskGraph

Column = NDArray[Any]
Pairs = Iterator[tuple[int, int]]


def mct(graph: TaskGraph) -> Pairs:
    """Minimum completion time: in file order, each task goes where it would finish first."""
    for task in graph.in_order():
        yield task, int(graph.earliest_finish(task).argmin())


def olb(graph: TaskGraph) -> Pairs:
    """Opportunistic load balancing: in file order, each task takes the host that is free first."""
    for task in graph.in_order():
        yield task, int(graph.free_from(task).argmin())


def min_min(graph: TaskGraph, waves: bool = False) -> Pairs:
    return lowest_key_first(graph, lambda finishes: finishes.min(axis=1), waves)


def max_min(graph: TaskGraph, waves: bool = False) -> Pairs:
    return lowest_key_first(graph, lambda finishes: -finishes.min(axis=1), waves)


def sufferage(graph: TaskGraph, waves: bool = False) -> Pairs:
    """First goes the task that would lose the most if it did not get its best host."""

    def gain(finishes: Column) -> Column:
        two_best = np.sort(finishes)[:, :2]
        difference: Column = two_best[:, 0] - two_best[:, -1]
        return difference.round(9)

    return lowest_key_first(graph, gain, waves)


def lowest_key_first(graph: TaskGraph, key: Callable[[Column], Column], waves: bool) -> Pairs:
    """With `waves`, tasks that become ready wait until those that already were are all planned."""
    tasks = graph.ready
    while len(tasks):
        finishes = graph.earliest_finish(tasks)
        row = key(finishes).argmin()
        yield int(tasks[row]), int(finishes[row].argmin())
        tasks = np.delete(tasks, row) if waves and len(tasks) > 1 else graph.ready

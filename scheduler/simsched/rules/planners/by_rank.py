"""Planners that rank the tasks once, and fill gaps: HEFT, CPOP and PEFT."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simsched import TaskGraph

Pairs = Iterator[tuple[int, int]]


def heft(graph: TaskGraph) -> Pairs:
    """By falling upward rank, each task goes where it would finish first."""
    graph.fill_gaps()
    for task in graph.in_order(-graph.upward_ranks):
        yield task, int(graph.earliest_finish(task).argmin())


def cpop(graph: TaskGraph) -> Pairs:
    """The critical path goes to the one host that runs it soonest, if one can run it all."""
    graph.fill_gaps()
    lengths = graph.upward_ranks + graph.downward_ranks  # of the longest path through each task
    priority = np.round(lengths / (lengths.max() or 1), 10)  # so that equal paths stay equal
    path = set()
    candidates = graph.ready.tolist()
    while candidates:
        task = max(sorted(candidates), key=lambda candidate: priority[candidate])
        path.add(task)
        candidates = list(graph.successors(task))
    path_times = graph.run_times[sorted(path)].sum(axis=0)
    path_host = int(path_times.round(9).argmin())
    for task in graph.in_order(-priority):
        finishes = graph.earliest_finish(task)
        on_path = task in path and path_times[path_host] + finishes[path_host] < np.inf
        yield task, path_host if on_path else int(finishes.argmin())


def peft(graph: TaskGraph) -> Pairs:
    """As HEFT, but a host is also judged by the least time that could follow the task there."""
    graph.fill_gaps()
    costs = optimistic_costs(graph)
    for task in graph.in_order(-costs.mean(axis=1).round(9)):
        yield task, int((graph.earliest_finish(task) + costs[task]).round(9).argmin())


def optimistic_costs(graph: TaskGraph) -> NDArray[Any]:
    """For each task and host, the time from its finish to the end, if every host were free."""
    costs = np.zeros(graph.run_times.shape)
    for task in reversed(graph.in_order()):
        for successor, size in graph.successors(task).items():
            staying = costs[successor] + graph.run_times[successor]
            moving = staying.min() + graph.mean_transfer_time(size)
            costs[task] = np.maximum(costs[task], np.minimum(staying, moving))
    return costs

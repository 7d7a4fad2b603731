"""Tasks as users' rules see them: one at a time, or as columns."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from simsched.base.columns import Column, read_only
from simsched.base.errors import choices_hint
from simsched.core.tasks.matching import fastest_first
from simsched.interface.scores import Task, TaskFacts, Tasks
from simsched.workload.tasks.model import Graph, Implementation, TaskRecord

_FIELDS = ("id", "flops", "cores", "gpus", "fpgas", "memory", "gpu_model", "release")
_COLUMNS = (*_FIELDS, "index", "ready", "rank", "flops_per_core", "successor_count")


def described(
    record: TaskRecord, work: Implementation, source: tuple[TaskFacts, int] | None = None
) -> Task:
    return Task(record.id, work.flops, *work.requires.held, work.requires.gpu_model, source)


class TaskViews:
    def __init__(self, graph: Graph, upward_ranks: Callable[[], Column]) -> None:
        self.ready_at = np.full(len(graph.tasks), math.nan)
        self._graph = graph
        self._ranks = cache(upward_ranks)
        self._column = cache(self._make_column)

    def one(self, task: int, work: Implementation | None = None) -> Task:
        """With its first implementation, unless another is given."""
        record = self._graph.tasks[task]
        return described(record, work or record.implementations[0], (self, task))

    def all(self) -> tuple[Task, ...]:
        return tuple(map(self.one, range(len(self._graph.tasks))))

    def columns(self, tasks: list[int]) -> Tasks:
        return Tasks(self._column, np.array(tasks), self._names)

    def fact(self, name: str, task: int) -> Any:
        if name == "labels":
            return MappingProxyType(self._graph.tasks[task].labels)
        if name == "asks_for_cpu":
            return self._graph.tasks[task].implementations[0].requires.asks_for_cpu
        if name == "successors":
            return [self.one(successor) for successor, _ in self._graph.successors[task]]
        return self._column(name)[task]

    @cached_property
    def _names(self) -> list[str]:
        labels = (name for task in self._graph.tasks for name in task.labels)
        return list(dict.fromkeys([*_COLUMNS, *labels]))

    def _make_column(self, name: str) -> Column:
        records = self._graph.tasks
        match name:
            case "index":
                return np.arange(len(records))
            case "ready":
                return read_only(self.ready_at)
            case "rank":
                return self._ranks()
            case "release":
                return np.array([task.release for task in records], float)
            case "flops_per_core":
                return np.array([fastest_first(task)[0].flops_per_core for task in records])
            case "successor_count":
                return np.array(list(map(len, self._graph.successors)))
        if name not in self._names:
            raise AttributeError(f"tasks has no column {name!r}; {choices_hint(name, self._names)}")
        if name in _FIELDS:
            return _column_of([getattr(task, name) for task in self.all()])
        return _column_of([task.labels.get(name) for task in records])


def _column_of(cells: list[Any]) -> Column:
    """Text if any cell is, and else numbers. What is missing is empty, or NaN."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else str(cell) for cell in cells], object)
    return np.array(cells, float)

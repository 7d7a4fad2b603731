"""Asking the score where a task goes."""

import math
from numbers import Integral, Real

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import PolicyError
from simsched.base.instants import is_before
from simsched.base.rules import optional_hook
from simsched.core.tasks.gpus import WHOLE
from simsched.core.tasks.host_columns import HostColumns
from simsched.core.tasks.host_states import Assignment, HostStates
from simsched.core.tasks.matching import Kind, fastest_first
from simsched.core.tasks.task_views import TaskViews
from simsched.interface.batch import WakeAt
from simsched.interface.scores import Score, best, keys_of, ranking
from simsched.workload.tasks.model import Graph

Decision = tuple[str, float, int, str, float, str]

_HOSTS_LOGGED = 5


class Placer:
    def __init__(
        self, graph: Graph, hosts: HostStates, columns: HostColumns, tasks: TaskViews, score: Score
    ) -> None:
        self.hosts, self.columns, self.tasks = hosts, columns, tasks
        self.log: list[Decision] | None = None
        self.wake_at = math.inf  # the earliest time at which the score wants to be asked again
        self._graph, self._score = graph, score
        self._pick_gpu = optional_hook(score, "pick_gpu", 2)

    def choose(self, task: int, kind: Kind, rows: Column) -> int | None:
        """The best of these hosts, or None if the score would have the task wait."""
        for offered in self.hosts.by_preference(kind, rows):
            if (host := self._best_of(task, kind, offered)) is not None:
                return host
        return None

    def _best_of(self, task: int, kind: Kind, rows: Column) -> int | None:
        view = self.tasks.one(task)
        answer = self._score(self.columns.for_task(task, kind, rows), view)
        if isinstance(answer, WakeAt):
            self._wake(answer.time, view.id)
            return None
        keys = keys_of(answer, len(rows), "score", view.id, "hosts")
        winner = best(keys)
        if keys[0][winner] == math.inf:
            return None
        if self.log is not None:
            self._log_decision(self.log, view.id, keys, rows)
        return int(rows[winner])

    def assign(self, task: int, kind: Kind, host: int) -> Assignment:
        implementations = fastest_first(self._graph.tasks[task])
        chosen = implementations[self.hosts.matcher.offer(kind).choice[host]]
        assignment = Assignment(task, host, chosen, chosen.requires.need, self.hosts.now)
        if self._pick_gpu and 0 < assignment.gpu_milli < WHOLE:
            assignment.preferred_gpu = self._preferred_gpu(assignment, kind)
        self.hosts.give(assignment)
        return assignment

    def _preferred_gpu(self, assignment: Assignment, kind: Kind) -> int | None:
        """The score has a say only if some GPU has room now."""
        free = self.hosts.free_gpus()[assignment.host]
        fitting = np.flatnonzero(free >= assignment.gpu_milli).tolist()
        if not fitting:
            return None
        view = self.tasks.one(assignment.task, assignment.implementation)
        host = self.columns.for_task(assignment.task, kind, np.array([assignment.host]))
        gpu = self._pick_gpu(host, view)
        if gpu is not None and not (isinstance(gpu, Integral) and gpu in fitting):
            raise PolicyError(
                f"pick_gpu gave {gpu!r} for {view.id} on {host.name[0]}; "
                f"expected one of the GPUs with room for it, {fitting}, or None"
            )
        return None if gpu is None else int(gpu)

    def _wake(self, time: object, task_id: str) -> None:
        if not isinstance(time, Real) or not is_before(self.hosts.now, time):
            raise PolicyError(
                f"the score gave WakeAt({time!r}) for {task_id} at {self.hosts.now:.15g}; "
                "expected a later time. Compare times with simsched.at_or_before."
            )
        self.wake_at = min(self.wake_at, float(time))

    def _log_decision(
        self, log: list[Decision], task_id: str, keys: list[Column], rows: Column
    ) -> None:
        for rank, row in enumerate(ranking(keys)[:_HOSTS_LOGGED], 1):
            if keys[0][row] < math.inf:
                name = self.hosts.resources["name"][rows[row]]
                tie_breaks = " ".join(f"{float(key[row]):g}" for key in keys[1:])
                log.append((task_id, self.hosts.now, rank, name, float(keys[0][row]), tie_breaks))

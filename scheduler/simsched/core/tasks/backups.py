"""Which slow tasks get a backup at a heartbeat, and on which hosts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from simsched.core.phases import Attempt, Phase
from simsched.core.speculation.speculator import Speculator
from simsched.core.tasks.host_states import Assignment
from simsched.core.tasks.matching import kind_of
from simsched.core.tasks.placer import Placer
from simsched.workload.tasks.model import Graph


class Backups:
    def __init__(
        self, graph: Graph, phase: Phase[Any], placer: Placer, speculator: Speculator
    ) -> None:
        self._graph, self._phase, self._speculator = graph, phase, speculator
        self._placer, self._hosts = placer, placer.hosts
        self.could_use_room = False  # unless the last heartbeat found no task slow
        self._was_declined = False  # whether the score has just turned down the hosts with room

    def choose(self, now: float, busy_hosts: Iterable[int]) -> Iterator[Assignment]:
        """Each backup goes to another host, which has room for it at once."""
        shunned = {host for host in busy_hosts if self._speculator.shuns(now, host)}
        self.could_use_room = True
        self._was_declined = False
        launched = True
        while launched and self._hosts.has_a_free_core():
            launched = False
            slow = self._speculator.slow(self._phase, now)
            self.could_use_room = bool(slow)
            for task in slow:
                if not self._hosts.has_a_free_core():
                    break
                if backup := self._place(now, task.number, shunned | {task.worker}):
                    launched = True
                    yield backup

    def asks_the_rule(self) -> bool:
        """Whether a heartbeat would, as things stand."""
        return self._speculator.can_shun or self._hosts.has_a_free_core()

    def quiet_for(self, now: float, paces: Mapping[Attempt, float]) -> float:
        """For how long heartbeats will bring no backup, if attempts keep these paces."""
        return 0 if self._was_declined else self._speculator.quiet_for(self._phase, now, paces)

    def _place(self, now: float, task: int, avoid: set[int]) -> Assignment | None:
        if any(attempt.ending == "killed" for attempt in self._phase.attempts[task]):
            return None  # each backup could reach the walltime in turn, for ever
        kind = kind_of(self._graph.tasks[task])
        roomy = self._hosts.with_room(kind)
        while len(rows := roomy[~np.isin(roomy, list(avoid))]):
            host = self._placer.choose(task, kind, rows)
            if host is None:
                self._was_declined = True
                break
            if self._speculator.accepts(self._phase, now, host):
                return self._placer.assign(task, kind, host)
            avoid.add(host)
        return None

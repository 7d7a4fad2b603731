"""Looking for slow tasks at each heartbeat, in a run of tasks."""

import math
from collections.abc import Iterator

from simsched.policy.tasks.matching import kind_of
from simsched.policy.tasks.roster import Assignment, Roster
from simsched.simulation.tasks.crew import Crew
from simsched.simulation.tasks.plan import TasksPlan

_BEATS_BETWEEN_CHECKS = 1000


class Backups:
    def __init__(self, plan: TasksPlan, crew: Crew, roster: Roster) -> None:
        self._plan, self._crew, self._roster = plan, crew, roster
        self._speculator = plan.speculator
        self._beats = 0
        self.out_of_time: set[int] = set()  # a backup of these could be killed in turn, for ever

    def next_heartbeat(self) -> float:
        """Heartbeats keep their rhythm, but are left out while nothing runs."""
        if not (self._speculator.is_active and self._crew.busy):
            return math.inf
        return self._plan.origin + (self._beats + 1) * self._plan.options.heartbeat

    def due(self, due_by: float) -> Iterator[Assignment]:
        """The backups to start now. Each goes to another host, which has room for it at once."""
        beats = int((due_by - self._plan.origin) // self._plan.options.heartbeat)
        if beats == self._beats:
            return
        self._beats = beats
        crew, speculator = self._crew, self._speculator
        if beats % _BEATS_BETWEEN_CHECKS == 0:
            busy = [crew.hosts[n] for n, station in enumerate(crew.stations) if station.running]
            crew.world.refuse_if_stalled(busy, "the work")
        shunned = {
            host
            for host, station in enumerate(crew.stations)
            if station.running and speculator.shuns(host, crew.now, busy=True)
        }
        launched = True
        while launched and self._roster.has_a_free_core():
            launched = False
            for task in speculator.slow("task", crew.now):
                if not self._roster.has_a_free_core():
                    break
                if backup := self._place(task.number, shunned | {task.worker}):
                    launched = True
                    yield backup

    def _place(self, task: int, avoid: set[int]) -> Assignment | None:
        if task in self.out_of_time:
            return None
        kind = kind_of(self._plan.graph.tasks[task])
        while (host := self._roster.choose(task, kind, at_once=True, avoid=avoid)) is not None:
            if self._speculator.accepts("task", host):
                return self._roster.assign(task, kind, host)
            avoid.add(host)
        return None

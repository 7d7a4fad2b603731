"""When the master looks for slow tasks, which of them get a backup, and on which hosts."""

import math
from collections.abc import Iterator

import numpy as np

from simsched.base.instants import same_instant, whole_periods
from simsched.core.attempts import Ending
from simsched.core.phases import Paces, Phase, next_change_of_speed
from simsched.core.simulation import Simulation
from simsched.core.speculation.speculator import Slow, Speculator
from simsched.core.tasks.dispatcher import Placer
from simsched.core.tasks.host_queues import HostQueues, TaskAttempt
from simsched.core.tasks.matching import kind_of
from simsched.core.tasks.scenario import TasksScenario
from simsched.core.timers import Alarm
from simsched.platform.model import Host, refuse_if_stalled

_BEATS_BETWEEN_LOOKS = 5  # at how fast the attempts progress
_BEATS_BETWEEN_CHECKS = 1000  # of whether every busy host has stalled
_TRUSTED = 0.99  # the share of a forecast quiet that is skipped, since paces are rounded


class Backups:
    """Vain heartbeats are left out. Any event ends such a gap, and they keep their rhythm."""

    def __init__(
        self,
        simulation: Simulation,
        scenario: TasksScenario,
        phase: Phase[TaskAttempt],
        queues: HostQueues,
        placer: Placer,
        slow: Slow | None,
    ) -> None:
        self.could_use_room = False  # unless the last heartbeat found no task slow
        self._simulation = simulation
        self._scenario = scenario
        self._phase = phase
        self._queues = queues
        self._placer = placer
        self._hosts = placer.hosts
        self._speculator = Speculator(slow, [phase], scenario.resources["speed"], simulation.flags)
        self._was_declined = False  # whether the score has just turned down the hosts with room
        self._beats = 0  # those that are past
        self._is_in_a_gap = False
        self._paces = Paces()
        self._alarm = Alarm(simulation.timers)

    def take_heartbeat(self) -> bool:
        """Whether one is due in this instant."""
        now = self._simulation.now
        beats = whole_periods(now - self._scenario.first_arrival, self._scenario.heartbeat)
        if self._is_in_a_gap:
            is_on_a_beat = same_instant(now, self._time_of(beats))
            self._beats = max(self._beats, beats - 1 if is_on_a_beat else beats)
            self._is_in_a_gap = False
        if beats <= self._beats:
            return False
        self._beats = beats
        if beats % _BEATS_BETWEEN_CHECKS == 0:
            refuse_if_stalled(self._busy_hosts(), now - self._scenario.origin, "the work")
        return True

    def choose(self, now: float) -> Iterator[tuple[int, int]]:
        """Tasks and hosts. Each backup goes to another host, which has room for it at once."""
        busy = [host for host, queue in enumerate(self._queues.of_host) if queue.running]
        shunned = {host for host in busy if self._speculator.shuns(now, host)}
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
                if (host := self._place(now, task.number, shunned | {task.worker})) is not None:
                    launched = True
                    yield task.number, host

    def _place(self, now: float, task: int, avoid: set[int]) -> int | None:
        if any(attempt.ending is Ending.TIMED_OUT for attempt in self._phase.attempts[task]):
            return None  # each backup could reach the walltime in turn, for ever
        kind = kind_of(self._scenario.graph.tasks[task])
        roomy = self._hosts.with_room(kind)
        while len(rows := roomy[~np.isin(roomy, list(avoid))]):
            host = self._placer.choose(task, kind, rows)
            if host is None:
                self._was_declined = True
                break
            if self._speculator.accepts(self._phase, now, host):
                return host
            avoid.add(host)
        return None

    def time_the_next_heartbeat(self, *, may_skip: bool) -> None:
        """At the end of an instant. There are no heartbeats while nothing is under way."""
        if not self._simulation.orders:
            self._alarm.set(math.inf)
            return
        quiet_for = self._quiet_for() if may_skip else 0.0
        skipped = _TRUSTED * quiet_for / self._scenario.heartbeat - 2
        if skipped < 1:
            self._alarm.set(self._time_of(self._beats + 1))
            return
        self._is_in_a_gap = True
        self._simulation.expect_quiet()
        is_endless = skipped == math.inf
        self._alarm.set(math.inf if is_endless else self._time_of(self._beats + 1 + int(skipped)))

    def _quiet_for(self) -> float:
        """For how long heartbeats will bring no backup, if attempts keep their paces."""
        now = self._simulation.now
        busy = self._busy_hosts()
        if busy and all(host.has_stalled(now - self._scenario.origin) for host in busy):
            return 0
        if not (self._speculator.can_shun or self._hosts.has_a_free_core()):
            return math.inf  # a heartbeat would not even ask the rule
        if self._beats % _BEATS_BETWEEN_LOOKS:
            return 0
        steady_for = next_change_of_speed(busy, self._paces.read_at, self._scenario.origin) - now
        paces = self._paces.read(now, self._phase.live_attempts(), self._queues.execs_begun)
        if paces is None or steady_for <= 0 or self._was_declined:
            return 0
        return min(steady_for, self._speculator.quiet_for(self._phase, now, paces))

    def _busy_hosts(self) -> list[Host]:
        return [queue.host for queue in self._queues.of_host if queue.running]

    def _time_of(self, beat: int) -> float:
        return self._scenario.first_arrival + beat * self._scenario.heartbeat

"""When the master of a run of tasks looks for slow ones. It leaves out looks that must be vain."""

import math

from simsched.base.instants import same_instant, whole_periods
from simsched.core.paces import Paces, next_change_of_speed
from simsched.core.phases import Phase
from simsched.core.simulation import Simulation
from simsched.core.tasks.backups import Backups
from simsched.core.tasks.host_queues import HostQueues, TaskAttempt
from simsched.core.tasks.scenario import TasksScenario
from simsched.core.timers import Alarm
from simsched.platform.model import Host, refuse_if_stalled

_BEATS_BETWEEN_LOOKS = 5  # at how fast the attempts progress
_BEATS_BETWEEN_CHECKS = 1000  # of whether every busy host has stalled
_TRUSTED = 0.99  # the share of a forecast quiet that is skipped, since paces are rounded


class Heartbeats:
    """They keep their rhythm over a gap, and any event ends the gap."""

    def __init__(
        self,
        state: Simulation,
        plan: TasksScenario,
        phase: Phase[TaskAttempt],
        queues: HostQueues,
        backups: Backups,
    ) -> None:
        self._state = state
        self._phase = phase
        self._queues = queues
        self._backups = backups
        self._origin = plan.origin
        self._first = plan.first_arrival
        self._interval = plan.options.heartbeat
        self._beats = 0  # those that are past
        self._is_in_a_gap = False
        self._paces = Paces()
        self._alarm = Alarm(state.timers)

    def take_due(self) -> bool:
        """Whether a heartbeat is due in this step."""
        now = self._state.now
        beats = whole_periods(now - self._first, self._interval)
        if self._is_in_a_gap:
            is_on_a_beat = same_instant(now, self._time_of(beats))
            self._beats = max(self._beats, beats - 1 if is_on_a_beat else beats)
            self._is_in_a_gap = False
        if beats <= self._beats:
            return False
        self._beats = beats
        if beats % _BEATS_BETWEEN_CHECKS == 0:
            refuse_if_stalled(self._busy_hosts(), now - self._origin, "the work")
        return True

    def plan_next(self, *, may_skip: bool) -> None:
        """At the end of a step. There are no heartbeats while nothing is under way."""
        if not self._state.orders:
            self._alarm.set(math.inf)
            return
        quiet_for = self._quiet_for() if may_skip else 0.0
        skipped = _TRUSTED * quiet_for / self._interval - 2
        if skipped < 1:
            self._alarm.set(self._time_of(self._beats + 1))
            return
        self._is_in_a_gap = True
        self._state.expect_quiet()
        is_endless = skipped == math.inf
        self._alarm.set(math.inf if is_endless else self._time_of(self._beats + 1 + int(skipped)))

    def _quiet_for(self) -> float:
        now, busy = self._state.now, self._busy_hosts()
        if busy and all(host.has_stalled(now - self._origin) for host in busy):
            return 0
        if not self._backups.asks_the_rule():
            return math.inf
        if self._beats % _BEATS_BETWEEN_LOOKS:
            return 0
        steady_for = next_change_of_speed(busy, self._paces.read_at, self._origin) - now
        paces = self._paces.read(now, self._phase.live_attempts(), self._queues.execs_begun)
        if paces is None or steady_for <= 0:
            return 0
        return min(steady_for, self._backups.quiet_for(now, paces))

    def _busy_hosts(self) -> list[Host]:
        return [queue.host for queue in self._queues.of_host if queue.running]

    def _time_of(self, beat: int) -> float:
        return self._first + beat * self._interval

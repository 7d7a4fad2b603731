"""Idle time-outs in a batch run, and waking the hosts of a reservation in time."""

from functools import partial
from typing import Any

from simsched.core.batch.availability import Booking
from simsched.core.batch.cluster import Cluster
from simsched.core.power import PowerStates
from simsched.core.simulation import StateMachine
from simsched.core.timers import Alarm


class PowerSaving:
    def __init__(self, state: StateMachine[Any], cluster: Cluster, power: PowerStates) -> None:
        self._state, self._cluster, self._power = state, cluster, power
        self._alarm = Alarm(state.timers)
        shutdown_time, boot_time = power.longest_times
        for booking in cluster.reserved:
            keep_awake = partial(power.keep_awake, booking.allocation, booking.processors)
            state.timers.set(booking.start - boot_time - shutdown_time, keep_awake)
            state.timers.set(booking.start - boot_time, partial(self._wake, booking))
            state.timers.set(booking.end, partial(self._let_sleep, booking))

    def finish_transitions(self) -> bool:
        """True if hosts have come free, because they are now asleep."""
        self._power.finish_transitions(self._state.now)
        return self._cluster.follow_shutdowns()

    def shut_down_idle_hosts(self) -> bool:
        """True if there were any. This comes after the instant's allocations."""
        if hosts := self._power.timed_out(self._state.now):
            self._power.shut_down(hosts, self._state.now)
            self._cluster.follow_shutdowns()
        self._alarm.set(self._power.next_change)
        return bool(hosts)

    def _wake(self, booking: Booking) -> None:
        power, now = self._power, self._state.now
        power.finish_transitions(now)
        power.wake(self._cluster.allocator.machine.whole_hosts(booking.processors), now)

    def _let_sleep(self, booking: Booking) -> None:
        self._power.let_sleep(booking.allocation, self._state.now)

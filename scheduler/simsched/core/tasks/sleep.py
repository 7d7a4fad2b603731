"""Sleeping hosts in a run of tasks, where hosts are rows and not sets of processors."""

from collections.abc import Iterator

import numpy as np

from simsched.base.columns import Column
from simsched.base.processors import ProcessorSet
from simsched.core.power import PowerStates
from simsched.platform.machine import Machine


class SleepingHosts:
    def __init__(self, machine: Machine, power: PowerStates, start: float) -> None:
        self.power = power
        self._machine = machine
        states = (host.sleep_states for host in machine.hosts)
        self._boot_times = np.array([each.boot_time if each else 0.0 for each in states])
        self._up_at = np.full(len(machine.hosts), start, float)  # after the last boot

    def allocate(self, host: int, now: float) -> float:
        """Returns how long it is until the host is up."""
        wait = self.power.allocate(self._machine.on_host(host), now)
        self._up_at[host] = now + wait
        return wait

    def release(self, host: int, now: float) -> None:
        """The host has no task left."""
        self.power.release(self._machine.on_host(host), now)

    def is_shutting_down(self, host: int) -> bool:
        return self._machine.firsts[host] in self.power.shutting_down

    def asleep(self) -> Column:
        return self._flags(self.power.asleep)

    def boot_waits(self, now: float) -> Column:
        rest_of_a_boot = (self._up_at - now) * self._flags(self.power.booting)
        return np.where(self.asleep(), self._boot_times, rest_of_a_boot)

    def by_preference(self, rows: Column, has_room: Column) -> Iterator[Column]:
        """The hosts that are awake, then the booting ones as well, then the sleeping ones too.

        A choice is left out if it adds no host with room, while a later one would. Rather than
        queue on a full host, a task waits for one that is shutting down.
        """
        power = self.power
        ranks = (self._flags(power.booting) + 2 * self.asleep())[rows]
        ranks[self._flags(power.shutting_down)[rows]] = 3
        lowest = ranks[has_room].min() if has_room.any() else ranks[ranks < 3].max(initial=0)
        choices = [rank for rank in range(lowest, 3) if (ranks == rank).any()]
        return (rows[ranks <= rank] for rank in choices)

    def _flags(self, hosts: ProcessorSet) -> Column:
        return self._machine.per_host(hosts) > 0

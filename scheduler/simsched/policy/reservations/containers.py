"""Giving admitted stages real processors, before a batch run."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simsched.common.columns import Column
from simsched.common.processors import lowest_bits, span
from simsched.policy.batch.allocator import Allocation, Allocator
from simsched.policy.batch.availability import Availability, Hold
from simsched.policy.batch.ledger import Ledger
from simsched.policy.batch.loads import Demand
from simsched.policy.reservations.admission import MEGABYTE, Verdict
from simsched.policy.reservations.planner import Refusal
from simsched.workload.reservations import Capability


class Booking(NamedTuple):
    """The gangs of one stage that share a window."""

    verdict: Verdict
    stage: int
    containers: int
    hold: Hold


class Containers:
    def __init__(self, allocator: Allocator, ledger: Ledger, offered: Mapping[str, Column]) -> None:
        self._machine, self._ledger, self._memory = allocator.machine, ledger, offered["memory"]
        self._availability = Availability(allocator, -1.0)
        self._by_id: dict[str, list[Booking]] = {}

    @property
    def bookings(self) -> list[Booking]:
        everything = (booking for bookings in self._by_id.values() for booking in bookings)
        return sorted(everything, key=lambda booking: booking.hold.start)

    def book(self, verdict: Verdict, old: Verdict | None) -> None:
        """All of a request's containers, or a Refusal that leaves everything as it was."""
        previous, new = self._by_id.get(verdict.request.id, []), []
        for booking in previous:
            self._availability.remove(booking.hold)
        try:
            for number, planned in enumerate(verdict.stages):
                for start, end, count in planned.allocations:
                    hold = self._place(planned.stage.capability, count, start / 1000, end / 1000)
                    if hold is None:
                        raise Refusal(
                            f"stage {number}: its containers do not fit real hosts at {start} ms"
                        )
                    new.append(Booking(verdict, number, count, self._availability.add(hold)))
        except Refusal:
            for booking in new:
                self._availability.remove(booking.hold)
            for booking in previous:
                self._availability.add(booking.hold)
            raise
        self._by_id[verdict.request.id] = new

    def _place(self, size: Capability, count: int, start: float, end: float) -> Hold | None:
        """First fit, with each container inside one host."""
        free, load = self._availability.during(start, end)
        cores, memory = max(1, size.vcores), size.memory * MEGABYTE
        spare = np.minimum(self._memory, 2.0**62) - load[self._ledger.memory_counters]
        by_cores, by_memory = self._machine.per_host(free) // cores, spare // max(1, memory)
        room = np.minimum(by_cores, by_memory).astype(int)
        if room.sum() < count:
            return None
        taken = np.diff(np.minimum(np.cumsum(room), count), prepend=0)
        hosts, firsts = np.flatnonzero(taken), self._machine.firsts
        bits = sum(
            lowest_bits(free & span(firsts[h], firsts[h + 1]), int(taken[h]) * cores) for h in hosts
        )
        demand = Demand(self._ledger.memory_counters[hosts], taken[hosts] * memory)
        return Hold(start, end, Allocation(bits, "", demand))

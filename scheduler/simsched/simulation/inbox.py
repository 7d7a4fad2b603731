"""How workers report to the master.

Every call that SimGrid must answer costs two thread switches, which is most of a run's time.
Much of this file is there to avoid such calls.
"""

import math
from heapq import heappop, heappush
from typing import Generic, TypeVar

import simgrid

from simsched.common.bounds import INSTANT
from simsched.simulation.world import World

Report = TypeVar("Report")


class Inbox(Generic[Report]):
    """Reports take no simulated time, and the master gets all those of one instant together.

    It is `punctual` if each worker posts as soon as it wakes, at a time given to `expect`.
    """

    def __init__(self, world: World, *, punctual: bool = False) -> None:
        self.punctual = punctual
        self.clock = world.origin  # of the last instant
        self.due_by = world.origin + INSTANT  # its end
        self._now = world.now
        self._reports: list[Report] = []
        self._expected = [math.inf]  # a heap
        self._bell = simgrid.Semaphore(0)
        self._patience = 0  # the weight of reports that will wake the master; 0 once it is awake

    def expect(self, time: float) -> None:
        heappush(self._expected, time)

    def post(self, report: Report | None = None, weight: int = 1) -> None:
        """With no report, the master just wakes and looks around."""
        if report is not None:
            self._reports.append(report)
        if self._patience > 0:
            self._patience -= weight
            if self._patience <= 0:
                self._bell.release()

    def has_instant_alone(self, until: float) -> bool:
        """For a punctual worker: whether the master sleeps till then, and nobody else wakes now.

        If so, the instant is the worker's to deal with, and it need not post.
        """
        now, expected = self._now(), self._expected
        if not (self._patience > 0 and self.due_by + INSTANT < now < until - 2 * INSTANT):
            return False
        own = heappop(expected)
        if expected[0] <= now + 2 * INSTANT:
            heappush(expected, own)
            return False
        self.clock, self.due_by = now, now + INSTANT
        return True

    def take(self, until: float) -> list[Report]:
        """Wait for a report or for that time. This is for a master whose own steps take time."""
        if not self._reports and (delay := until - self._now()) > INSTANT:
            self._listen(delay, 1)
        reports, self._reports = self._reports, []
        return reports

    def collect(self, until: float, patience: int = 1) -> list[Report]:
        """Wait for that time or that weight of reports, then for the rest of the instant."""
        waits, rung = until > self.due_by and not self._reports, False
        if waits:
            rung = self._listen(until - self.clock if until < math.inf else -1.0, patience)
            self.clock = self._now()
            self.due_by = self.clock + INSTANT
        latest, expected = -math.inf, self._expected
        while expected[0] <= self.due_by + INSTANT:
            latest = heappop(expected)
        if not (waits and self.punctual):
            simgrid.this_actor.execute(0)  # ends, in no time, once every other actor is blocked
        elif not rung and latest > self.due_by - 3 * INSTANT:
            simgrid.this_actor.yield_()  # to the workers that woke together with the master
        reports, self._reports = self._reports, []
        return reports

    def _listen(self, delay: float, patience: int) -> bool:
        """True if the bell rang."""
        self._patience = patience
        timed_out = self._bell.acquire_timeout(delay)
        self._patience = 0
        return not timed_out

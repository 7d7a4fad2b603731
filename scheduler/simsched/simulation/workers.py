"""Worker actors, and the inbox through which they report to the master.

Every call that SimGrid must answer costs two thread switches, which is most of a run's time.
Much of this file is there to avoid such calls.
"""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, Generic, TypeVar

import simgrid

from simsched.common.bounds import INSTANT
from simsched.common.errors import SimulationError
from simsched.platform.model import Host
from simsched.simulation.world import World

Report = TypeVar("Report")


class Inbox(Generic[Report]):
    """Reports take no simulated time, and the master gets all those of one instant together.

    It is `punctual` if each worker posts as soon as it wakes, at a time given to `expect`.
    """

    def __init__(self, world: World, *, punctual: bool = False) -> None:
        self.due_by = world.origin + INSTANT  # the end of the instant that was last collected
        self._now = world.now
        self._punctual = punctual
        self._reports: list[Report] = []
        self._expected = [math.inf]  # a heap
        self._bell = simgrid.Semaphore(0)
        self._listening = False

    def expect(self, time: float) -> None:
        heappush(self._expected, time)

    def post(self, report: Report | None = None) -> None:
        """With no report, the master just wakes and looks around."""
        if report is not None:
            self._reports.append(report)
        if self._listening:
            self._listening = False
            self._bell.release()

    def take(self, until: float) -> list[Report]:
        """Wait for a report or for that time. This is for a master whose own steps take time."""
        if not self._reports and (delay := until - self._now()) > INSTANT:
            self._listen(delay)
        reports, self._reports = self._reports, []
        return reports

    def _listen(self, delay: float) -> bool:
        """True if the bell rang."""
        self._listening = True
        timed_out = self._bell.acquire_timeout(delay)
        self._listening = False
        return not timed_out

    def collect(self, until: float) -> list[Report]:
        """Wait for a report or for that time, then for the rest of the instant."""
        rung, more_may_come = False, True
        if until > self.due_by and not self._reports:
            rung = self._listen(max(until - self._now(), INSTANT) if until < math.inf else -1.0)
            more_may_come = False
            self.due_by = self._now() + INSTANT
        while self._expected[0] <= self.due_by + INSTANT:
            heappop(self._expected)
            more_may_come = not rung
        if more_may_come or not self._punctual:
            simgrid.this_actor.execute(0)  # ends, in no time, once every other actor is blocked
        reports, self._reports = self._reports, []
        return reports


class WorkerPool(Generic[Report]):
    """An actor is a thread, so there are only as many as have ever been busy at once.

    Their execs and transfers name the hosts that do the work.
    """

    def __init__(self, world: World, inbox: Inbox[Report]) -> None:
        self._world = world
        self._inbox = inbox
        self._idle: list[_Worker] = []
        self._size = 0

    def give(self, host: Host, order: Callable[[], Report | None]) -> None:
        """Have a worker carry out the order, and post what it returns."""
        if self._idle:
            worker = self._idle.pop()
            worker.order = order
            if worker.asleep:
                worker.asleep = False
                worker.go.release()
            return
        self._size += 1
        try:
            self._world.spawn("worker", host, lambda: self._serve(_Worker(order)))
        except RuntimeError as error:
            raise SimulationError(
                f"cannot start a thread for worker {self._size:,} ({error}); raise `ulimit -u`"
            ) from None

    def _serve(self, worker: "_Worker") -> None:
        while worker.order:
            order, worker.order = worker.order, None
            report = order()
            self._idle.append(worker)
            if report is not None:
                self._inbox.post(report)
            if not worker.order:  # the master often answers a report with the next order
                worker.asleep = True
                worker.go.acquire()


class _Worker:
    def __init__(self, order: Callable[[], Any]) -> None:
        self.order: Callable[[], Any] | None = order
        self.asleep = False
        self.go = simgrid.Semaphore(0)

"""Worker actors, and the inbox through which they report to the master."""

import math
from collections.abc import Callable
from typing import Generic, TypeVar

import simgrid

from simsched.common.bounds import INSTANT
from simsched.common.errors import SimulationError
from simsched.platform.model import Host
from simsched.simulation.world import World

Report = TypeVar("Report")


class Inbox(Generic[Report]):
    """Reports take no simulated time, and the master gets all those of one instant together."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._reports: list[Report] = []
        self._bell = simgrid.Semaphore(0)
        self._listening = False

    def post(self, report: Report) -> None:
        self._reports.append(report)
        self.ring()

    def ring(self) -> None:
        if self._listening:
            self._listening = False
            self._bell.release()

    def collect(self, until: float, *, prompt: bool = False) -> list[Report]:
        """Wait for a report or for that time, then for the rest of the instant.

        `prompt` says that every worker posts as soon as it wakes, which saves thread switches.
        """
        rung = False
        delay = until - self._world.now()
        if not self._reports and delay > INSTANT:
            self._listening = True
            rung = not self._bell.acquire_timeout(delay if delay < math.inf else -1)
            self._listening = False
        if not prompt:
            simgrid.this_actor.execute(0)  # ends, in no time, once every other actor is blocked
        elif not rung:
            simgrid.this_actor.yield_()
        reports, self._reports = self._reports, []
        return reports


class WorkerPool:
    """An actor is a thread, so there are only as many as have ever been busy at once.

    Their execs and transfers name the hosts that do the work.
    """

    def __init__(self, world: World) -> None:
        self._world = world
        self._idle: list[_Worker] = []
        self._size = 0

    def give(self, host: Host, order: Callable[[], object]) -> None:
        if self._idle:
            worker = self._idle.pop()
            worker.order = order
            worker.go.release()
            return
        self._size += 1
        try:
            self._world.spawn("worker", host, _Worker(self._idle, order).serve)
        except RuntimeError as error:
            raise SimulationError(
                f"cannot start a thread for worker {self._size:,} ({error}); raise `ulimit -u`"
            ) from None


class _Worker:
    def __init__(self, idle: list["_Worker"], order: Callable[[], object]) -> None:
        self._idle = idle
        self.order = order
        self.go = simgrid.Semaphore(0)

    def serve(self) -> None:
        while True:
            self.order()
            self._idle.append(self)
            self.go.acquire()

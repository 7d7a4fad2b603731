"""What the three kinds of run share. A state machine takes events, and answers with commands.

It is plain Python. `master.py` connects it to SimGrid, and a test can drive it directly.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from simsched.base.instants import SHORTEST_SPAN, at_or_before
from simsched.core.orders import Command, Order, Report, Stop
from simsched.core.speed_meter import SpeedMeter
from simsched.core.timers import Timers
from simsched.options.shared import RunOptions
from simsched.platform.model import Host, Platform
from simsched.platform.outages import Outages

Outcome = TypeVar("Outcome")

_OUTAGES_BETWEEN_LOOKS = 100  # for hosts that keep failing while nothing needs them


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What one simulation runs on. Each kind adds its work. The rules come apart."""

    platform: Platform
    options: RunOptions
    size: int  # the jobs or tasks in all
    origin: float = 0.0  # the time on the workload's clock at which SimGrid starts
    first_arrival: float = 0.0
    settings: Sequence[str] = ()  # for SimGrid, before those of `--cfg`


class Probe(Protocol):
    """What a master can find out at once, with no message."""

    def share_done(self, order: Order) -> float:
        """How far the exec of an order under way has come, from 0 to 1."""

    def route(self, source: Host, target: Host) -> tuple[float, float]:
        """The latency and one transfer's bandwidth. It raises InputError if there is no route."""


class StateMachine(ABC, Generic[Outcome]):
    def __init__(self, plan: Plan, probe: Probe) -> None:
        self.now = plan.origin
        self.done = 0  # jobs or tasks, for the progress bar
        self.probe = probe
        self.timers = Timers()
        self.outages = Outages(plan.platform, plan.options, plan.origin, plan.first_arrival)
        self.orders: dict[Order, Callable[[float], None]] = {}  # under way, and who awaits each
        self.commands: list[Command] = []  # those of the current step
        self._outage_timer = self.timers.set(self.outages.next_date, self._take_outages, last=True)
        self._outages_until_a_look = _OUTAGES_BETWEEN_LOOKS
        unpredictable = [
            host
            for host in plan.platform.workers
            if host.wattage and host.speed_profile and host.speed_profile.is_random
        ]
        self.speed_meter = SpeedMeter(unpredictable)

    def step(self, clock: float, reports: Sequence[Report]) -> list[Command]:
        """Take all the events of one instant: its reports, and then the timers that are due.

        `clock` may be rounded. `now` becomes the exact time of the last event.
        """
        if self.outages.resume():
            self.catch_up_on(list(self.outages.take(clock - SHORTEST_SPAN)))
            self._time_the_next_outage()
        for report in reports:
            self.now = max(self.now, report.finish)
        for report in reports:
            if then := self.orders.pop(report.order, None):  # unless it has just been stopped
                then(report.finish)
        while at_or_before(self.timers.next_time, clock):
            self.now = max(self.now, self.timers.next_time)
            self.timers.fire_next()
        self.decide()
        if self._outages_until_a_look <= 0:
            self._defer_idle_outages()
        commands, self.commands = self.commands, []
        if self.speed_meter.readings:
            self.speed_meter.read(self.now, reports, commands, self.probe.share_done)
        return commands

    def give(self, order: Order, then: Callable[[float], None]) -> None:
        """Have a worker carry out the order. `then` is called with the time at which it ended."""
        self.orders[order] = then
        self.commands.append(order)

    def stop(self, order: Order) -> None:
        if self.orders.pop(order, None):
            self.commands.append(Stop(order))

    def nothing_can_happen(self) -> bool:
        """Whether no order is under way, no timer is set, and no host that is down will return."""
        return not (
            self.orders
            or self.timers.any_besides(self._outage_timer)
            or self.outages.some_will_return()
        )

    def idle_periodic_workers(self) -> set[int]:
        """Those that keep failing and returning, to no effect until something else happens."""
        return {worker for worker in self.outages.periodic if not self.has_use_for(worker)}

    def expect_quiet(self) -> None:
        """The next step may be far off, so the outages of idle workers should not cause one."""
        self._outages_until_a_look = 0

    def catch_up_on(self, changes: list[tuple[int, bool]]) -> None:
        """Idle workers have failed and returned since the last step. `now` is still its time."""
        if changes:
            self.on_outages(changes)
            self.decide()

    def _defer_idle_outages(self) -> None:
        """They take no steps of their own. The next step, whatever its cause, catches up."""
        self._outages_until_a_look = _OUTAGES_BETWEEN_LOOKS + len(self.outages.periodic)
        idle = self.idle_periodic_workers()
        if idle and (self.orders or self.timers.any_besides(self._outage_timer)):
            self.outages.defer(idle)
            self._time_the_next_outage()

    def _take_outages(self) -> None:
        self._outages_until_a_look -= 1
        self.on_outages(list(self.outages.take(self.now)))
        self._time_the_next_outage()

    def _time_the_next_outage(self) -> None:
        self.timers.cancel(self._outage_timer)
        self._outage_timer = self.timers.set(self.outages.next_date, self._take_outages, last=True)

    @abstractmethod
    def on_outages(self, changes: list[tuple[int, bool]]) -> None:
        """Each change is a worker that has failed or returned, and whether it is up."""

    @abstractmethod
    def has_use_for(self, worker: int) -> bool:
        """Whether its failing or returning could change anything before the next other event."""

    @abstractmethod
    def decide(self) -> None:
        """Act on the instant's events, which have all been taken."""

    @abstractmethod
    def is_finished(self) -> bool: ...

    @abstractmethod
    def outcome(self) -> Outcome: ...

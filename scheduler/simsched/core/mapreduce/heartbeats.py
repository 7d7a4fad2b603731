"""When workers ask for work. There are three rhythms: MRSG's, a staggered one, and none."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from simsched.base.instants import INSTANT, is_before
from simsched.core.timers import Alarm, Timer, Timers

# After a gap, a heartbeat can be up to one interval off its time. That is small beside this many.
FEWEST_SKIPPED = 100

Send = Callable[[int], None]
# For each kind of slot that there is work for, the workers that have one free, in order.
Callers = Callable[[], list[list[int]]]


class Heartbeats:
    def send_due(self, now: float) -> None:
        """The master is about to take this instant's messages."""

    def received(self, worker: int, now: float) -> None:
        """The master has the worker's heartbeat."""

    def wake(self) -> None:
        """Something has happened that may let a slot be used."""

    def time_the_next(self, now: float) -> None:
        """The master has done all that it can at this instant."""

    def end_gap(self, now: float) -> None:
        """The quiet that the master counted on is over."""


class _PutOff(NamedTuple):
    """A worker's heartbeat after a gap, and the rhythm of those that it leaves out."""

    timer: Timer
    first: float
    period: float


class FromTimeZero(Heartbeats):
    """As in MRSG, a worker sleeps once the master has heard it, so a heartbeat shifts the next."""

    def __init__(self, timers: Timers, workers: int, interval: float, send: Send) -> None:
        self._timers = timers
        self._interval = interval
        self._senders = [partial(send, worker) for worker in range(workers)]
        self._last_received = [0.0] * workers
        self._resume_at = 0.0
        self._put_off: dict[int, _PutOff] = {}
        for sender in self._senders:
            timers.set(0.0, sender)

    def received(self, worker: int, now: float) -> None:
        """Over a gap, the worker keeps the rhythm that it had."""
        time = now + self._interval
        period = now - self._last_received[worker]
        self._last_received[worker] = now
        if time < self._resume_at:
            later = time + (self._resume_at - time) // period * period
            timer = self._timers.set(later, self._senders[worker])
            self._put_off[worker] = _PutOff(timer, time, period)
        else:
            self._timers.set(time, self._senders[worker])

    def end_gap(self, now: float) -> None:
        for worker, (timer, first, period) in self._put_off.items():
            time = first + max(0, math.ceil((now - first - INSTANT) / period)) * period
            if is_before(max(time, now), timer.time):
                self._timers.cancel(timer)
                self._timers.set(time, self._senders[worker])
        self._put_off.clear()
        self._resume_at = 0.0

    def skip(self, now: float, seconds: float) -> None:
        """Nothing can happen for this long, so leave a gap if that is worth it."""
        if FEWEST_SKIPPED * self._interval < seconds < math.inf:
            self._resume_at = now + seconds - 2 * self._interval


class Staggered(Heartbeats):
    """The workers take even turns, so only the next heartbeat that could bring a task is timed.

    Turn n is that of worker n modulo their number.
    """

    def __init__(
        self,
        timers: Timers,
        workers: int,
        interval: float,
        origin: float,
        send: Send,
        callers: Callers,
    ) -> None:
        self._workers = workers
        self._send = send
        self._callers = callers
        self._origin = origin
        self._step = interval / workers
        self._next_turn = 0  # all before it are past
        self._unanswered: set[int] = set()
        self._next_useful = Alarm(timers)  # `send_due` does the rest

    def send_due(self, now: float) -> None:
        since_origin = now - self._origin
        first = max(self._next_turn, math.ceil((since_origin - INSTANT) / self._step))
        self._next_turn = max(first, math.floor((since_origin + INSTANT) / self._step) + 1)
        for turn in range(first, self._next_turn):
            worker = turn % self._workers
            if worker not in self._unanswered and self._first_useful(turn) == turn:
                self._unanswered.add(worker)
                self._send(worker)

    def received(self, worker: int, now: float) -> None:
        self._unanswered.remove(worker)

    def time_the_next(self, now: float) -> None:
        self._next_useful.set(self._origin + self._first_useful(self._next_turn) * self._step)

    def _first_useful(self, turn: int) -> float:
        """The first turn, from this one, of a worker that could be given a task."""
        worker = turn % self._workers
        waits = [math.inf]
        for callers in self._callers():
            following = callers[bisect_left(callers, worker) % len(callers)]
            waits.append((following - worker) % self._workers)
        return turn + min(waits)


class NoHeartbeats(Heartbeats):
    """After each event, the master goes round the workers that have a free slot."""

    def __init__(self, timers: Timers, offer: Send, callers: Callers) -> None:
        self._timers = timers
        self._offer = offer
        self._callers = callers
        self._is_due = False
        self._left_in_round = 0

    def received(self, worker: int, now: float) -> None:
        self._left_in_round -= 1

    def wake(self) -> None:
        self._is_due = True

    def time_the_next(self, now: float) -> None:
        if self._is_due and not self._left_in_round:
            self._is_due = False
            if workers := sorted(set[int]().union(*self._callers())):
                self._left_in_round = len(workers)
                self._timers.set(now, partial(self._go_round, workers))

    def _go_round(self, workers: list[int]) -> None:
        for worker in workers:
            self._offer(worker)

"""When a host goes down and comes up, by each of the three causes."""

import math
import random
from collections.abc import Iterator

from simsched.base.bounds import MAX_SECONDS
from simsched.platform.model import Host
from simsched.platform.profiles import Profile

Changes = Iterator[tuple[float, bool]]  # a date, and whether the host is up from then on


class ProfileChanges(Changes):
    """They begin early enough to give the state at `since`."""

    def __init__(self, profile: Profile, since: float) -> None:
        self._points = [(date, value > 0) for date, value in profile.points]
        states = [is_up for _, is_up in self._points]
        self.each_cycle = sum(is_up != states[n - 1] for n, is_up in enumerate(states))
        self.period = (profile.period or 0.0) if self.each_cycle else 0.0
        self._first_cycle = max(0, int(since // self.period) - 1) if self.period else 0
        self._cycle = self._first_cycle
        self._next_point = 0
        self._is_up = True

    @property
    def is_repeating(self) -> bool:
        """The first cycle may differ from the rest, since every host begins up."""
        return self._cycle > self._first_cycle

    def skip(self, cycles: int) -> None:
        self._cycle += cycles

    def __next__(self) -> tuple[float, bool]:
        while self._next_point < len(self._points) or self.period:
            if self._next_point == len(self._points):
                self._cycle += 1
                self._next_point = 0
            date, is_up = self._points[self._next_point]
            self._next_point += 1
            if is_up != self._is_up:
                self._is_up = is_up
                return self._cycle * self.period + date, is_up
        raise StopIteration


def from_deployment(host: Host) -> Changes:
    if host.joins:
        yield 0.0, False
        yield host.joins, True
    if host.leaves < math.inf:
        yield host.leaves, False


def random_changes(rng: random.Random, since: float, mean_up: float, mean_down: float) -> Changes:
    date = since
    while True:
        for up, mean in ((False, mean_up), (True, mean_down)):
            date += rng.expovariate(1 / mean)
            if date > MAX_SECONDS:
                return
            yield date, up

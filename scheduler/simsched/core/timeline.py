"""Free capacity over time. Backfilling, the task planners and reservations all plan on this."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import add, le, sub
from typing import Generic, TypeVar

Amount = TypeVar("Amount")
Amounts = tuple[float, ...]  # one number for each resource, such as cores and memory


class Timeline(ABC, Generic[Amount]):
    """A step function. Step i lasts from `times[i]` to the next time, and the last for ever.

    A subclass stores what is free in each of the first `known` steps. Nothing is taken after those,
    so a later step can only have more free. Its level is worked out when a search first reaches it.
    This way, taking something from now on costs the same however many other things are running.
    """

    def __init__(self, start: float, tolerance: float) -> None:
        """Times that differ by no more than `tolerance` share a step."""
        self.times = [start]
        self.known = 1
        self._tolerance = tolerance
        self._returns: dict[float, dict[Amount, int]] = {}  # what comes back at each later step

    def advance(self, now: float) -> None:
        """Forget the past."""
        current = bisect_right(self.times, now + self._tolerance) - 1
        if current > 0:
            self.work_out(current)
            self._forget(0, current)
        self.times[0] = now

    def take(self, start: float, end: float, amount: Amount) -> tuple[float, float]:
        """Returns the times to give it back with, which have moved to any step that is close."""
        first = self._step_at(start)
        self.work_out(first)
        stop = self._step_at(end)
        start = self.times[first]
        end = self.times[stop] if end < math.inf else end
        if self.known <= stop < len(self.times):
            returns = self._returns.setdefault(end, {})
            returns[amount] = returns.get(amount, 0) + 1
        self._subtract(first, min(stop, self.known), amount)
        self._merge(first, stop)
        return start, end

    def give_back(self, start: float, end: float, amount: Amount) -> None:
        first = self._step_at(start)
        self.work_out(first)
        stop = self._step_at(end)
        if amount in self._returns.get(end, ()):
            self._cancel_return(stop, amount)
        elif end < math.inf:
            self.work_out(stop)
        self._add(first, min(stop, self.known), amount)
        self._merge(first, stop)

    def steps_between(self, start: float, end: float) -> tuple[int, int]:
        """The first step of this stretch, and one past the last that could have less free."""
        first = max(0, bisect_right(self.times, start + self._tolerance) - 1)
        self.work_out(first)
        return first, self.stop_at(end, first)

    def first_from(self, time: float) -> int:
        """The first step that begins at this time or later."""
        return bisect_left(self.times, time - self._tolerance)

    def stop_at(self, end: float, first: int) -> int:
        """One past the last known step of a stretch that begins in step `first`."""
        return bisect_left(self.times, end - self._tolerance, first + 1, self.known)

    def work_out(self, step: int) -> None:
        """Make the level of every step up to this one known."""
        while self.known <= step:
            new = self.known
            self._split(new)
            self.known += 1
            for amount, count in self._returns.pop(self.times[new], {}).items():
                for _ in range(count):
                    self._add(new, new + 1, amount)

    def _step_at(self, time: float) -> int:
        """The step that begins at about this time. It is made if there is none."""
        times = self.times
        step = bisect_left(times, time)
        if step == 0 or time == math.inf:
            return step
        if step < len(times) and times[step] <= time + self._tolerance:
            return step
        if times[step - 1] >= time - self._tolerance:
            return step - 1
        times.insert(step, time)
        if step < self.known:
            self._split(step)
            self.known += 1
        return step

    def _cancel_return(self, step: int, amount: Amount) -> None:
        returns = self._returns[self.times[step]]
        returns[amount] -= 1
        if not returns[amount]:
            del returns[amount]
        if not returns:
            del self._returns[self.times[step]], self.times[step]

    def _merge(self, first: int, stop: int) -> None:
        for step in (stop, first):
            if 0 < step < self.known and self._is_like_previous(step):
                self._forget(step, step + 1)

    def _forget(self, first: int, stop: int) -> None:
        del self.times[first:stop]
        self.known -= stop - first
        self._drop(first, stop)

    @abstractmethod
    def _split(self, step: int) -> None:
        """Insert a level here, equal to the one before."""

    @abstractmethod
    def _drop(self, first: int, stop: int) -> None: ...

    @abstractmethod
    def _subtract(self, first: int, stop: int, amount: Amount) -> None: ...

    @abstractmethod
    def _add(self, first: int, stop: int, amount: Amount) -> None: ...

    @abstractmethod
    def _is_like_previous(self, step: int) -> bool: ...


class FreeAmounts(Timeline[Amounts]):
    """A timeline of resources that are only counted."""

    def __init__(self, capacity: Sequence[float], start: float = 0, tolerance: float = 0) -> None:
        super().__init__(start, tolerance)
        self.capacity = tuple(capacity)
        self.free = [self.capacity]

    def earliest(self, need: Amounts, not_before: float, length: float) -> float:
        """The first time from which `need` is free for this long. Infinite if it never is."""
        start = max(not_before, self.times[0])
        step = bisect_right(self.times, start) - 1
        while True:
            self.work_out(step)
            fits = all(map(le, need, self.free[step]))
            step += 1
            if not fits:
                if step == len(self.times):
                    return math.inf
                start = self.times[step]
            elif step == self.known or self.times[step] >= start + length - self._tolerance:
                return start

    def steps_from(self, time: float) -> tuple[list[float], list[Amounts]]:
        """When each step begins and what it has free, from the step that holds this time."""
        self.work_out(len(self.times) - 1)
        first = max(0, bisect_right(self.times, time + self._tolerance) - 1)
        return self.times[first:], self.free[first:]

    def _split(self, step: int) -> None:
        self.free.insert(step, self.free[step - 1])

    def _drop(self, first: int, stop: int) -> None:
        del self.free[first:stop]

    def _subtract(self, first: int, stop: int, amount: Amounts) -> None:
        self.free[first:stop] = [tuple(map(sub, free, amount)) for free in self.free[first:stop]]

    def _add(self, first: int, stop: int, amount: Amounts) -> None:
        self.free[first:stop] = [tuple(map(add, free, amount)) for free in self.free[first:stop]]

    def _is_like_previous(self, step: int) -> bool:
        return self.free[step] == self.free[step - 1]

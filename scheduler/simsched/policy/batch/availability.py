"""What is free at each time to come."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import reduce

import msgspec
import numpy as np

from simsched.common.bounds import INSTANT
from simsched.policy.batch.allocator import Allocation, Allocator, Load
from simsched.policy.batch.interface import Job

SHORTEST_HOLD = 3 * INSTANT


class Hold(msgspec.Struct, frozen=True, gc=False):
    start: float
    end: float
    allocation: Allocation


class Availability:
    """A step function of time. Step i lasts from `times[i]` to the next, and the last for ever."""

    def __init__(self, allocator: Allocator, now: float, holds: Iterable[Hold] = ()) -> None:
        self._allocator = allocator
        self.times = [now]
        self.free = [allocator.machine.everything]
        self.loads = [allocator.idle_load]
        edges = [
            (time, sign, hold.allocation)
            for hold in holds
            for time, sign in ((hold.start, 1), (hold.end, -1))
            if time < math.inf
        ]
        for time, sign, allocation in sorted(edges, key=lambda edge: edge[0]):
            if time > self.times[-1] + INSTANT:
                self.times.append(time)
                self.free.append(self.free[-1])
                self.loads.append(self.loads[-1])
            self.free[-1] ^= allocation.bits
            self.loads[-1] = plus(self.loads[-1], allocation.load, sign)
        self.counts = [bits.bit_count() for bits in self.free]

    def advance(self, now: float) -> None:
        if past := bisect_right(self.times, now + INSTANT) - 1:
            del self.times[:past], self.free[:past], self.counts[:past], self.loads[:past]
        self.times[0] = now

    def earliest(self, job: Job, not_before: float = -math.inf) -> Hold | None:
        """The first hold that the job could have. None if it depends on a hold with no end."""
        times, counts, size = self.times, self.counts, job.size
        duration = self._duration(job)
        first, steps = bisect_left(times, not_before - INSTANT), len(times)
        while first < steps:
            if counts[first] < size:
                first += 1
                continue
            stop = bisect_left(times, times[first] + duration - INSTANT, first + 1)
            free, blocked = self._free_throughout(first, stop, size)
            if free and (allocation := self._allocator.choose(job, free, self._peak(first, stop))):
                return Hold(times[first], times[first] + duration, allocation)
            first = blocked + 1
        return None

    def fit_now(self, job: Job) -> Hold | None:
        if self.counts[0] < job.size:
            return None
        now, duration = self.times[0], self._duration(job)
        stop = bisect_left(self.times, now + duration - INSTANT, 1)
        free, _ = self._free_throughout(0, stop, job.size)
        allocation = self._allocator.choose(job, free, self._peak(0, stop)) if free else None
        return Hold(now, now + duration, allocation) if allocation else None

    def has_processors(self, job: Job, until: float) -> bool:
        """Whether enough stay free from now until then, or until the job would end."""
        end = min(until, self.times[0] + self._duration(job))
        stop = bisect_left(self.times, end - INSTANT, 1)
        return bool(self._free_throughout(0, stop, job.size)[0])

    def during(self, start: float, end: float) -> tuple[int, Load]:
        """The processors that are free throughout, and the peak of everything else."""
        first = max(0, bisect_right(self.times, start + INSTANT) - 1)
        stop = bisect_left(self.times, end - INSTANT, first + 1)
        return self._free_throughout(first, stop, 0)[0], self._peak(first, stop)

    def add(self, hold: Hold) -> Hold:
        """Returns the hold to give to `remove`: its ends move to any step within an instant."""
        first, stop = self._step_at(hold.start, INSTANT), self._step_at(hold.end, INSTANT)
        self._change(first, stop, hold.allocation, 1)
        end = self.times[stop] if stop < len(self.times) else math.inf
        return Hold(self.times[first], end, hold.allocation)

    def remove(self, hold: Hold) -> None:
        if hold.end <= self.times[0] + INSTANT:
            return
        first = self._step_at(hold.start, 0) if hold.start > self.times[0] + INSTANT else 0
        stop = self._step_at(hold.end, 0)
        self._change(first, stop, hold.allocation, -1)
        self._merge_with_previous(stop)
        self._merge_with_previous(first)

    def _duration(self, job: Job) -> float:
        return max(job.estimate + self._allocator.pad, SHORTEST_HOLD)

    def _free_throughout(self, first: int, stop: int, size: int) -> tuple[int, int]:
        """The processors free in all these steps, or 0 if too few; and the last start ruled out.

        Going backwards, a shortage found at a step also rules out every start up to that step.
        """
        free = self.free
        common = free[stop - 1]
        for step in range(stop - 1, first - 1, -1):
            common &= free[step]
            if common.bit_count() < size:
                return 0, step
        return common, first

    def _peak(self, first: int, stop: int) -> Load:
        if self.loads[first] is None:
            return None
        return reduce(np.maximum, self.loads[first:stop])  # type: ignore[arg-type]

    def _step_at(self, time: float, tolerance: float) -> int:
        if time == math.inf:
            return len(self.times)
        step = bisect_left(self.times, time - tolerance)
        if step and (step == len(self.times) or self.times[step] > time + tolerance):
            self.times.insert(step, time)
            self.free.insert(step, self.free[step - 1])
            self.counts.insert(step, self.counts[step - 1])
            self.loads.insert(step, self.loads[step - 1])
        return step

    def _change(self, first: int, stop: int, allocation: Allocation, sign: int) -> None:
        bits, taken = allocation.bits, sign * allocation.bits.bit_count()
        self.free[first:stop] = [free ^ bits for free in self.free[first:stop]]
        self.counts[first:stop] = [count - taken for count in self.counts[first:stop]]
        if allocation.load is not None:
            self.loads[first:stop] = [
                plus(x, allocation.load, sign) for x in self.loads[first:stop]
            ]

    def _merge_with_previous(self, step: int) -> None:
        if 0 < step < len(self.times) and self.free[step] == self.free[step - 1]:
            load, previous = self.loads[step], self.loads[step - 1]
            if load is None or previous is None or np.array_equal(load, previous):
                del self.times[step], self.free[step], self.counts[step], self.loads[step]


def plus(load: Load, change: Load, sign: int) -> Load:
    if load is None or change is None:
        return load
    return load + change if sign > 0 else load - change

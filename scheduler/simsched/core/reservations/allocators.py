"""The two ways to place one stage's gangs. Each returns None if some gangs remain."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from simsched.base.tables import Ints
from simsched.core.reservations.ledger import Levels

GangStarts = Counter[int]  # the gangs that start at each time

_SMOOTHNESS = 10


@dataclass(frozen=True)
class Room:
    """A stage's window. From `times[i]` to the next there is room for `fits[i]` gangs."""

    earliest: int
    deadline: int
    times: Ints
    fits: Ints
    load: Levels
    step: int


def greedy(room: Room, gangs: int, length: int, gang_memory: int) -> GangStarts | None:
    """As many as fit, as late as they can."""
    times = room.times.tolist()
    fits = room.fits.tolist()
    placement = GangStarts()
    cursor = room.deadline
    while gangs and (start := cursor - length) >= room.earliest:
        first, stop = bisect_right(times, start) - 1, bisect_left(times, cursor)
        ratings = [min(fit, gangs) for fit in fits[first:stop]]
        if not (lowest := min(ratings)):
            # Every slot of the last full step rates 0, so the cursor would creep to its beginning.
            cursor = times[stop - 1 - ratings[::-1].index(0)]
            continue
        placement[start] += lowest
        gangs -= lowest
        cursor = max(start, times[first + ratings.index(lowest)])
        if times[first] < start:
            first, stop = first + 1, stop + 1
            times.insert(first, start)
            fits.insert(first, fits[first - 1])
        fits[first:stop] = [fit - lowest for fit in fits[first:stop]]
    return None if gangs else placement


def aligned(room: Room, gangs: int, length: int, gang_memory: int) -> GangStarts | None:
    """A batch at a time, into the least loaded of the windows that tile back from the deadline."""
    windows = (room.deadline - room.earliest) // length
    if windows <= 0:
        return None
    batch = max(1, gangs // windows // _SMOOTHNESS)
    cost_of_a_gang = gang_memory * (length // room.step)
    heap = _cheapest_groups(room, length, windows, gangs)
    placement = GangStarts()
    while gangs and heap:
        cost, window, group_end, fit = heappop(heap)
        if window + 1 < group_end:
            heappush(heap, (cost, window + 1, group_end, fit))
        placed = min(batch, gangs, fit)
        placement[room.deadline - (window + 1) * length] += placed
        gangs -= placed
        if fit > placed:
            heappush(heap, (cost + placed * cost_of_a_gang, window, window + 1, fit - placed))
    return None if gangs else placement


def _cheapest_groups(
    room: Room, length: int, windows: int, most: int
) -> list[tuple[int, int, int, int]]:
    """(cost, first window, end, fit) of runs of windows that no change in the plan tells apart.

    Window 0 is the latest.
    """
    touched = (room.deadline - room.times[::-1]) // length
    touched = touched[np.append(True, touched[1:] != touched[:-1])]
    edges = np.unique(np.concatenate([[0, windows], touched, touched + 1]).clip(0, windows))
    firsts = edges[:-1]
    ends = room.deadline - firsts * length
    starts = ends - length
    costs = room.load.area_until(ends, room.step, 0) - room.load.area_until(starts, room.step, 0)
    bounds = np.column_stack(
        [np.searchsorted(room.times, starts, "right") - 1, np.searchsorted(room.times, ends)]
    )
    fits = np.minimum.reduceat(np.append(room.fits, 0), bounds[::-1].ravel())[::2][::-1]
    roomy = np.flatnonzero(fits > 0)
    best = roomy[np.argsort(costs[roomy], kind="stable")[:most]]
    columns = (costs[best], firsts[best], edges[1:][best], fits[best])
    return list(zip(*(column.tolist() for column in columns), strict=True))

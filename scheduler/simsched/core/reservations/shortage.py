"""Why a stage finds no room, in words: what it needs, and what there is."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from simsched.base.notes import counted
from simsched.base.readable import amount_text, duration_text, moment_text
from simsched.core.reservations.ledger import Ledger
from simsched.workload.reservations import Stage

_MEMORY, _CORES = 0, 1  # their places in a plan's amounts


def at(milliseconds: int) -> str:
    return moment_text(milliseconds / 1000)


def lasting(milliseconds: int) -> str:
    return duration_text(milliseconds / 1000)


def shortage(
    stage: Stage,
    window: tuple[int, int],
    length: int,
    plans: list[Ledger],
    fits: Callable[[Stage, list[Ledger]], bool],
) -> str:
    """`plans` are the cluster's and perhaps the user's. `length` is the stage's, in whole steps."""
    start, end = window
    if end - start < length:
        return f"it needs {lasting(length)}, but has only from {at(start)} to {at(end)}"
    is_quota = len(plans) > 1 and fits(stage, plans[:1])
    blamed = plans if is_quota else plans[:1]
    each = np.array([stage.capability.memory, stage.capability.vcores])
    most = _most_free_for(length, window, blamed)
    short = _CORES if each[_CORES] * most[_MEMORY] >= each[_MEMORY] * most[_CORES] else _MEMORY
    need = _quantity(stage.containers * each[short], short)
    when = f"for {lasting(length)} between {at(start)} and {at(end)}"
    if end - start == length:
        when = f"from {at(start)} to {at(end)}"

    room = most[short]
    gangs = stage.containers // stage.gang
    if gangs > 1 and end - start > length:  # the gangs can take turns

        def is_too_many(count: int) -> bool:
            return not fits(replace(stage, containers=count * stage.gang), blamed)

        room = bisect_left(range(1, gangs), True, key=is_too_many) * stage.gang * each[short]
        need += f" in gangs of {_quantity(stage.gang * each[short], short)}, each"
        left = "the user's quota leaves" if is_quota else "the cluster has"
        return f"it needs {need} {when}; {left} room for {_figure(room, short)}"
    if is_quota:
        return f"it needs {need} {when}; the user's quota leaves {_figure(room, short)}"
    return f"it needs {need} {when}; {_figure(room, short)} {'is' if room == 1 else 'are'} free"


def _most_free_for(length: int, window: tuple[int, int], plans: list[Ledger]) -> list[int]:
    """Of each resource, the most that stays free for this long at some time in the window."""
    loads = [plan.load(*window) for plan in plans]
    times = np.unique(np.concatenate([load.times for load in loads]))
    pairs = zip(plans, loads, strict=True)
    free = np.min([np.array(plan.capacity)[:, None] - load.at(times) for plan, load in pairs], 0)
    firsts = np.flatnonzero(times + length <= window[1])
    stops = np.searchsorted(times, times[firsts] + length)
    lasting_amounts = [free[:, a:b].min(axis=1) for a, b in zip(firsts, stops, strict=True)]
    return list(np.max(lasting_amounts, axis=0).clip(0))


def _figure(count: int, resource: int) -> str:
    if resource == _CORES:
        return f"{count:,}"
    return f"{amount_text(count / 1024, '')} GiB" if count >= 1024 else f"{count} MiB"


def _quantity(count: int, resource: int) -> str:
    return counted(count, "core") if resource == _CORES else f"{_figure(count, resource)} of memory"

"""Which of a host's GPUs a task gets. Amounts are in thousandths of a GPU."""

from collections.abc import Iterable
from typing import Protocol

WHOLE = 1000


class Holder(Protocol):
    gpus: tuple[int, ...]  # those that it holds, once it has started
    preferred_gpu: int | None

    @property
    def gpu_milli(self) -> int: ...


def choose_gpus(free: list[int], task: Holder) -> tuple[int, ...]:
    """Wholly free GPUs from the lowest number, or for a share the fullest that fits.

    It is empty if the task does not fit.
    """
    wanted, preferred = task.gpu_milli, task.preferred_gpu
    fitting = [gpu for gpu, milli in enumerate(free) if milli >= min(wanted, WHOLE)]
    if wanted >= WHOLE:
        return tuple(fitting[: wanted // WHOLE]) if len(fitting) * WHOLE >= wanted else ()
    if preferred is not None and preferred in fitting:
        return (preferred,)
    return (min(fitting, key=free.__getitem__),) if fitting else ()


def free_gpus(count: int, tasks: Iterable[Holder]) -> list[int] | None:
    """What is left of each GPU by tasks that hold some, and then by those that have yet to start.

    It is None if one of the latter would have to wait.
    """
    free = [WHOLE] * count
    for task in tasks:
        gpus = task.gpus or choose_gpus(free, task)
        if not gpus:
            return None
        for gpu in gpus:
            if gpu < count:  # or else it is being removed
                free[gpu] = max(0, free[gpu] - min(task.gpu_milli, WHOLE))
    return free


def largest_request(free: list[int]) -> int:
    """Any request up to this fits: all the wholly free GPUs, or else the largest share."""
    return free.count(WHOLE) * WHOLE or max(free, default=0)

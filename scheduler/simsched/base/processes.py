"""Starting child processes safely, from a program that may call simsched in several threads.

A forked child inherits every lock that another thread holds, such as that of a module which is
half imported, and would wait for it for ever. So threads take turns: one at a time runs simsched's
code, and it lets the others in while it waits for its children. The children do run in parallel.
"""

import ctypes
import os
import signal
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from simsched.base.errors import SimulationError

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1


class _Turns:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.holder: int | None = None

    def are_ours(self) -> bool:
        return self.holder == threading.get_ident()

    def take(self) -> None:
        self.lock.acquire()
        self.holder = threading.get_ident()

    def give_up(self) -> None:
        if self.are_ours():
            self.holder = None
            self.lock.release()


_turns = _Turns()
os.register_at_fork(after_in_child=_turns.reset)


@contextmanager
def taking_turns() -> Iterator[None]:
    """Keep other threads out of simsched. It decorates each public function, and may be nested."""
    if _turns.are_ours():
        yield
        return
    _turns.take()
    try:
        yield
    finally:
        _turns.give_up()


@contextmanager
def letting_others_in() -> Iterator[None]:
    """Give up this thread's turn while it only waits."""
    had_the_turn = _turns.are_ours()
    _turns.give_up()
    try:
        yield
    finally:
        if had_the_turn:
            _turns.take()


def awaited(items: Iterable[T]) -> Iterator[T]:
    """The same items. Other threads have their turn while this one waits for the next."""
    iterator = iter(items)
    while True:
        try:
            with letting_others_in():
                item = next(iterator)
        except StopIteration:
            return
        yield item


@contextmanager
def forking() -> Iterator[None]:
    """Around code that forks. Python would warn of the other threads, which are waiting."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    except BlockingIOError:
        raise SimulationError(
            "cannot start a process: you have as many as the system allows; raise `ulimit -u`"
        ) from None


def die_with_parent(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)

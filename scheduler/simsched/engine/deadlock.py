"""Noticing that a child process waits for threads that it does not have.

A fork copies a pool of threads, but none of the threads in it. Whoever gives work to such a pool
waits for ever, on a lock that only a thread of the same process could release.
"""

import platform
import time
from pathlib import Path
from typing import NamedTuple

_PATIENCE = 1.0  # seconds without any use of the CPU
_FUTEX_CALLS = {"x86_64": "202", "aarch64": "98", "riscv64": "98", "ppc64le": "221"}
_PRIVATE_FUTEX = 128  # Linux's flag for a lock that no other process shares


class _Wait(NamedTuple):
    is_for_own_threads: bool
    has_a_time_out: bool


class DeadlockWatch:
    """A process that sleeps, or waits for a file, a socket or another process, is left alone."""

    def __init__(self, process: int) -> None:
        self._folder = Path(f"/proc/{process}")
        self._cpu_time = 0
        self._last_active = time.monotonic()

    def finds_a_deadlock(self) -> bool:
        """Call it now and then."""
        try:
            return self._has_been_idle() and self._all_threads_wait_for_each_other()
        except OSError:  # the process or one of its threads has just ended
            return False

    def _has_been_idle(self) -> bool:
        fields = (self._folder / "stat").read_text().rpartition(")")[2].split()
        cpu_time = int(fields[11]) + int(fields[12])
        if cpu_time != self._cpu_time:
            self._cpu_time = cpu_time
            self._last_active = time.monotonic()
        return time.monotonic() - self._last_active > _PATIENCE

    def _all_threads_wait_for_each_other(self) -> bool:
        if _wait_of(self._folder).has_a_time_out:
            return False
        threads = (self._folder / "task").iterdir()
        return all(_wait_of(thread).is_for_own_threads for thread in threads)


def _wait_of(thread: Path) -> _Wait:
    call, *arguments = (thread / "syscall").read_text().split()
    if call != _FUTEX_CALLS.get(platform.machine()):
        return _Wait(is_for_own_threads=False, has_a_time_out=False)
    operation = int(arguments[1], 16)
    time_out = int(arguments[3], 16)
    return _Wait(bool(operation & _PRIVATE_FUTEX), has_a_time_out=time_out != 0)

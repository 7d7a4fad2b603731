"""Settings that make SimGrid's thread switches cheap. None of them changes a result."""

import ctypes
import gc
import os
import signal
import socket
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_FUTEX_HASH, _SET_SLOTS = 78, 1
_libc = ctypes.CDLL(None)


def die_with_parent(parent: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)


def tune_process() -> None:
    """Only one actor runs at a time, so all of them do best on one core, with no preemption."""
    pin_to_a_core()
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Recent kernels size a process's futex table by its cores, which thousands of actors overfill.
    _libc.prctl(_PR_FUTEX_HASH, _SET_SLOTS, 65536, 0, 0)
    gc.freeze()
    gc.set_threshold(50_000)


def pin_to_a_core() -> None:
    with suppress(OSError):
        os.sched_setaffinity(0, {_claim_core()})


def _claim_core() -> int:
    """A core that no other simulation has. The claim is a socket name, which dies with us."""
    current: int = _libc.sched_getcpu()
    with socket.socket(socket.AF_UNIX) as claim:
        for core in sorted(os.sched_getaffinity(0), key=lambda core: core != current):
            with suppress(OSError):
                claim.bind(f"\0simsched-core-{core}")
                claim.detach()
                return core
    return current

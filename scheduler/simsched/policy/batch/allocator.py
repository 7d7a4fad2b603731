"""Whether a job fits in what is free, and where."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from simsched.common.processors import lowest_bits
from simsched.platform.machine import Machine
from simsched.policy.batch.interface import Job

# What is in use besides processors. None in runs that count nothing else.
Load = NDArray[np.int64] | None


class Allocation(msgspec.Struct, frozen=True, gc=False):
    bits: int
    queue: str = ""
    load: Load = None


class Allocator:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.idle_load: Load = None
        self.pad = 0.0

    @property
    def counts_suffice(self) -> bool:
        """Whether any `size` free processors will do."""
        return True

    def choose(self, job: Job, free: int, load: Load) -> Allocation | None:
        bits = lowest_bits(free, job.size)
        return Allocation(bits) if bits.bit_count() == job.size else None

    def admit(self, job: Job, bits: int, queue: str | None, load: Load) -> Allocation | None:
        """The allocation of these very processors, if the job may have them."""
        return Allocation(bits)

    def why_never(self, job: Job) -> str | None:
        if job.size > self.machine.size:
            return f"needs {job.size} processors of {self.machine.size}"
        return None

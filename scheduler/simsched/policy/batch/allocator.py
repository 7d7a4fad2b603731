"""Whether a job fits in what is free, and where."""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from simsched.common.errors import PolicyError
from simsched.common.processors import ProcessorSet, from_bits, lowest_bits
from simsched.common.rules import owner_of
from simsched.platform.machine import Machine
from simsched.platform.topology import Topology
from simsched.policy.batch.interface import Job
from simsched.policy.batch.placement import FirstFit
from simsched.policy.batch.scoring import HostScoring
from simsched.policy.scores import read_only

# What is in use besides processors. None in runs that count nothing else.
Load = NDArray[np.int64] | None
Place = Callable[[ProcessorSet, int, Topology], Iterable[int] | None]


class Allocation(msgspec.Struct, frozen=True, gc=False):
    bits: int
    queue: str = ""
    load: Load = None


class Allocator:
    def __init__(
        self, machine: Machine, topology: Topology, place: Place, scoring: HostScoring | None
    ) -> None:
        self.machine = machine
        self.topology = topology
        self.idle_load: Load = np.zeros(len(machine.hosts), np.int64) if scoring else None
        self._scoring = scoring
        self.pad = 0.0
        self._place = place
        self._first_fit = isinstance(owner_of(place), FirstFit) and not scoring
        self._can_refuse = bool(getattr(owner_of(place), "can_refuse", True))
        self.counts_suffice = not self._can_refuse  # whether any `size` free processors will do
        self._avoided = 0

    def avoid(self, bits: int) -> None:
        self._avoided = bits
        self.counts_suffice = not (self._can_refuse or bits)

    def choose(self, job: Job, free: int, load: Load) -> Allocation | None:
        if self._avoided:
            free &= ~self._barred(job)
        bits = self._placed(job, free, load)
        return self._allocation(bits) if bits else None

    def admit(self, job: Job, bits: int, queue: str | None, load: Load) -> Allocation | None:
        """The allocation of these very processors, if the job may have them."""
        return None if self._avoided and bits & self._barred(job) else self._allocation(bits)

    def _barred(self, job: Job) -> int:
        """Flagged hosts, unless the job could not run without them."""
        others = self.machine.everything & ~self._avoided
        return self._avoided if self._placed(job, others, self.idle_load) else 0

    def _allocation(self, bits: int) -> Allocation:
        if self._scoring:
            return Allocation(bits, "", np.sign(self.machine.per_host(bits)))
        return Allocation(bits)

    def why_never(self, job: Job) -> str | None:
        if job.size > self.machine.size:
            return f"needs {job.size} processors of {self.machine.size}"
        if self._can_refuse and not self._placed(job, self.machine.everything, self.idle_load):
            return "the placement refuses it on the empty machine"
        return None

    def _placed(self, job: Job, free: int, load: Load) -> int:
        if self._first_fit:
            bits = lowest_bits(free, job.size)
            return bits if bits.bit_count() == job.size else 0
        if free.bit_count() < job.size:
            return 0
        if self._scoring and load is not None:
            return self._scoring.place(job, free, read_only(load), 0)
        answer = self._place(from_bits(free), job.size, self.topology)
        if answer is None and self._can_refuse:
            return 0
        bits = as_bits(answer, self.machine.size)
        if bits & free != bits or bits.bit_count() != job.size:
            raise PolicyError(
                f"the placement gave {answer!r} for job {job.id}; expected {job.size} of the free "
                f"processors ({from_bits(free)}){', or None' * self._can_refuse}"
            )
        return bits


def as_bits(processors: Iterable[int] | None, machine_size: int) -> int:
    """0 unless these are numbers of this machine's processors."""
    if isinstance(processors, ProcessorSet):
        return processors.bits
    try:
        numbers = list(() if processors is None else processors)
        return ProcessorSet(numbers).bits if max(numbers, default=0) < machine_size else 0
    except (TypeError, ValueError):
        return 0

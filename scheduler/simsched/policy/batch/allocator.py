"""Whether a job fits in what is free, and where."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np

from simsched.common.errors import PolicyError
from simsched.common.processors import ProcessorSet, from_bits
from simsched.common.rules import owner_of
from simsched.platform.machine import Machine
from simsched.platform.topology import Topology
from simsched.policy.batch.interface import Job
from simsched.policy.batch.ledger import Ledger
from simsched.policy.batch.loads import Demand, Load
from simsched.policy.batch.placement import BuiltIn, FirstFit
from simsched.policy.batch.scoring import HostScoring

Place = Callable[[ProcessorSet, int, Topology], Iterable[int] | None]

_ONE_QUEUE = ("",)


class Allocation(msgspec.Struct, frozen=True, gc=False):
    bits: int
    queue: str = ""
    demand: Demand | None = None


class Allocator:
    """A run that counts only processors has no ledger, and takes the short ways here."""

    def __init__(
        self,
        machine: Machine,
        topology: Topology,
        place: Place,
        *,
        scoring: HostScoring | None = None,
        ledger: Ledger | None = None,
        limited: bool = False,
    ) -> None:
        """`limited` says that the ledger can refuse a job; it may be there only for the score."""
        self.machine = machine
        self.topology = topology
        self.ledger = ledger
        self.pad = ledger.pad if ledger else 0.0
        self.idle_load = np.zeros(ledger.size if ledger else 0, np.int64)
        self._place = place
        self._scoring = scoring
        rule = owner_of(place)
        self._built_in = rule if isinstance(rule, BuiltIn) and not scoring else None
        self._can_refuse = bool(getattr(rule, "can_refuse", True))
        self._picky = self._can_refuse or limited
        self.counts_suffice = not self._picky  # whether any `size` free processors will do
        self.is_plain = self._built_in is not None and ledger is None  # only the free set matters
        self.takes_the_lowest = self.is_plain and isinstance(rule, FirstFit)
        self.down = 0
        self._avoided = 0
        self._possible: set[object] = set()  # what fits on the empty machine

    def avoid(self, bits: int) -> None:
        self._avoided = bits
        self.counts_suffice = not (self._picky or bits)

    def queues_for(self, job: Job) -> Sequence[str]:
        return self.ledger.queues_for(job) if self.ledger else _ONE_QUEUE

    def usable(self, job: Job, queue: str) -> int:
        """The processors that the job could have if nothing ran."""
        bits = (
            self.ledger.eligible(queue, job.architecture)
            if self.ledger
            else self.machine.everything
        )
        return bits & ~self._closed(job) if self._avoided or self.down else bits

    def choose(self, job: Job, free: int, load: Load) -> Allocation | None:
        """In the first queue that has room."""
        if self.ledger is None and not (self._avoided or self.down):
            return Allocation(bits) if (bits := self._placed(job, free, load)) else None
        for queue in self.queues_for(job):
            if allocation := self.choose_in(job, queue, free & self.usable(job, queue), load):
                return allocation
        return None

    def choose_in(self, job: Job, queue: str, free: int, load: Load) -> Allocation | None:
        """`free` holds only usable processors."""
        if self.ledger is None:
            return Allocation(bits) if (bits := self._placed(job, free, load)) else None
        if self.ledger.obstacle(job, queue, free, load):
            return None
        bits = self._placed(job, self.ledger.room(job, queue, free, load), load)
        return Allocation(bits, queue, self.ledger.demand(job, bits, queue)) if bits else None

    def admit(self, job: Job, bits: int, queue: str | None, load: Load) -> Allocation | None:
        """The allocation of these very processors, if the job may have them."""
        if (self._avoided or self.down) and bits & self._closed(job):
            return None
        if self.ledger is None:
            return Allocation(bits)
        for name in self.ledger.queues_for(job):
            if queue in (None, name) and not self.ledger.obstacle(job, name, bits, load):
                return Allocation(bits, name, self.ledger.demand(job, bits, name))
        return None

    def why_never(self, job: Job) -> str | None:
        if job.size > self.machine.size:
            return f"needs {job.size} processors of {self.machine.size}"
        if not self._picky:
            return None
        shape: object = job.size
        if self.ledger:
            shape = job.size, job.memory, job.group, job.architecture, *self.queues_for(job)
        if shape in self._possible or self._fits_idle(job, self.machine.everything):
            self._possible.add(shape)
            return None
        reasons = self.ledger.why_never(job, self.idle_load) if self.ledger else None
        return reasons or "the placement refuses it on the empty machine"

    def _fits_idle(self, job: Job, bits: int) -> bool:
        return any(
            self.choose_in(job, queue, bits, self.idle_load) for queue in self.queues_for(job)
        )

    def _closed(self, job: Job) -> int:
        """Hosts that are down; and flagged hosts, unless the job could not run without them."""
        both = self._avoided | self.down
        return (
            both
            if self._avoided and self._fits_idle(job, self.machine.everything & ~both)
            else self.down
        )

    def _placed(self, job: Job, free: int, load: Load) -> int:
        if self._built_in:
            return self._built_in.pick(free, job.size, self.topology)
        if free.bit_count() < job.size:
            return 0
        if self._scoring and self.ledger:
            used = load[self.ledger.job_counters], load[self.ledger.memory_counters]
            return self._scoring.place(job, free, *used)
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

"""Flagging hosts that ran a job slowly, and keeping jobs off them for a while."""

from collections.abc import Iterable

from simsched.base.instants import is_before
from simsched.base.states import Flags
from simsched.core.batch.allocator import Allocator
from simsched.options.batch import BatchOptions


class Watchlist:
    def __init__(self, options: BatchOptions, allocator: Allocator) -> None:
        self.flags = Flags()
        self._options = options
        self._allocator = allocator
        self._avoided_until: dict[int, float] = {}
        self._avoided: set[int] = set()  # as the allocator was last told

    def observe(self, now: float, job: str, paces: Iterable[tuple[int, float]]) -> bool:
        """Take each host's rate over its nominal speed in a job. True if a cooldown begins."""
        begins = False
        for host, pace in paces:
            if pace < self._options.straggler_threshold - 1e-9:
                self.flags.setdefault(host, (now, f"it ran job {job} at {pace:.0%} of its speed"))
                if self._options.avoid_stragglers:
                    self._avoided_until[host] = now + self._options.straggler_cooldown
                    begins = True
        return begins

    def update(self, now: float) -> bool:
        """Tell the allocator which hosts to avoid now. True if they have changed."""
        still = {host: end for host, end in self._avoided_until.items() if is_before(now, end)}
        self._avoided_until = still
        if still.keys() == self._avoided:
            return False
        self._avoided = set(still)
        self._allocator.avoid(self._allocator.machine.on_hosts(still))
        return True

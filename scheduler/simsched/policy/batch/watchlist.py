"""Flagging hosts that ran a job slowly, and keeping jobs off them for a while."""

import math
from collections.abc import Iterable

from simsched.options.batch import BatchOptions
from simsched.policy.batch.allocator import Allocator
from simsched.policy.stragglers import Flags


class Watchlist:
    def __init__(self, options: BatchOptions, allocator: Allocator) -> None:
        self.flags = Flags()
        self.next_expiry = math.inf
        self._options = options
        self._allocator = allocator
        self._avoided_until: dict[int, float] = {}

    def observe(self, now: float, job: str, paces: Iterable[tuple[int, float]]) -> bool:
        """Take each host's rate over its nominal speed. True if more hosts are avoided now."""
        before = len(self._avoided_until)
        for host, pace in paces:
            if pace < self._options.straggler_threshold - 1e-9:
                self.flags.raise_on(host, now, f"it ran job {job} at {pace:.0%} of its speed")
                if self._options.avoid_stragglers:
                    self._avoided_until[host] = now + self._options.straggler_cooldown
        if self._avoided_until:
            self._update()
        return len(self._avoided_until) > before

    def expire(self, due_by: float) -> None:
        self._avoided_until = {h: end for h, end in self._avoided_until.items() if end > due_by}
        self._update()

    def _update(self) -> None:
        self.next_expiry = min(self._avoided_until.values(), default=math.inf)
        self._allocator.avoid(self._allocator.machine.bits_of(self._avoided_until))

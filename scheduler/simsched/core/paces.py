"""Measuring how fast attempts progress, so that a master can tell how long nothing will change."""

import math
from collections.abc import Iterable

from simsched.core.phases import Attempt
from simsched.platform.model import Host


class Paces:
    """How fast attempts progress, from two readings with no change between them."""

    def __init__(self) -> None:
        self.read_at = 0.0
        self._changes: object = None
        self._progress: dict[Attempt, float] = {}

    def read(
        self, now: float, attempts: Iterable[Attempt], changes: object
    ) -> dict[Attempt, float] | None:
        """Each one's progress a second, or None if `changes` differs from the last reading's."""
        before, seconds, is_steady = self._progress, now - self.read_at, changes == self._changes
        self._progress = {attempt: attempt.progress() for attempt in attempts}
        self.read_at, self._changes = now, changes
        if not is_steady or before.keys() != self._progress.keys():
            return None
        return {each: (share - before[each]) / seconds for each, share in self._progress.items()}


def next_change_of_speed(hosts: Iterable[Host], after: float, origin: float) -> float:
    """Both times are on the workload's clock. The profiles count from `origin`."""
    profiles = (host.speed_profile for host in hosts if host.speed_profile)
    return origin + min((each.next_change(after - origin) for each in profiles), default=math.inf)

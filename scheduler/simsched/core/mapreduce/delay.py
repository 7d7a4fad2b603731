"""Delay scheduling, after Zaharia et al.: a job lets slots pass while it waits for a nearer one."""

from itertools import accumulate

from simsched.base.instants import at_or_before, is_before

LOCALITIES = ("local", "rack", "remote")
LOCAL, RACK, REMOTE = range(3)


class Delay:
    """One job's level of locality, and its wait."""

    def __init__(self, waits: tuple[float, float]) -> None:
        """The job waits so long to go from local to rack, and then from rack to remote."""
        self._waits = waits
        self._level = LOCAL  # of its last map
        self._skipped_at: float | None = None  # for the first time since then

    def allowed(self, now: float) -> int:
        """The farthest level at which it may launch a map."""
        return self._level + sum(at_or_before(time, now) for time in self._expiries(now))

    def next_expiry(self, now: float) -> float | None:
        if self._skipped_at is None:
            return None
        return next((time for time in self._expiries(now) if is_before(now, time)), None)

    def skip(self, now: float) -> None:
        if self._skipped_at is None:
            self._skipped_at = now

    def launch(self, level: int) -> None:
        self._level, self._skipped_at = level, None

    def _expiries(self, now: float) -> list[float]:
        since = now if self._skipped_at is None else self._skipped_at
        return [since + wait for wait in accumulate(self._waits[self._level :])]

"""When hosts fail and return: from their state profiles, `--failures` and the deployment."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from simsched.common.bounds import MAX_SECONDS
from simsched.common.errors import SimulationError
from simsched.options.shared import RunOptions
from simsched.platform.model import Host, Platform
from simsched.platform.profiles import Profile

Changes = Iterator[tuple[float, bool]]  # a date, and whether the host is up from then on
Outage = tuple[int, float, float]  # a worker, and when it failed and returned

MOST_ATTEMPTS = 1000
_MASTER = -1


class Outages:
    def __init__(
        self, platform: Platform, options: RunOptions, origin: float, start: float
    ) -> None:
        """Profiles count from `origin`. Random failures count from `start`, the first arrival."""
        self.next_date = math.inf
        self.down: dict[int, float] = {}  # since when
        self._master, self._origin, self._start = platform.master, origin, start
        self._past: list[Outage] = []
        self._causes: Counter[int] = Counter()  # they can overlap
        self._coming: list[tuple[float, int, int, bool, Changes]] = []
        since = start - origin
        if (profile := platform.master.state_profile) and not platform.master_is_implicit:
            self._schedule(_MASTER, 0, _from_profile(profile, since))
        for worker, host in enumerate(platform.workers):
            if host.state_profile:
                self._schedule(worker, 0, _from_profile(host.state_profile, since))
            is_spared = host is platform.master and not platform.master_is_implicit
            if (means := options.failures) and not is_spared:
                rng = random.Random(f"{options.seed} {host.name}")
                self._schedule(worker, 1, _at_random(rng, since, means.first, means.second))
            if host.joins or host.leaves < math.inf:
                self._schedule(worker, 2, _from_deployment(host))

    def take(self, due_by: float) -> Iterator[tuple[int, bool]]:
        """Each worker that fails or returns by then, and whether it is up."""
        while self.next_date <= due_by:
            date, worker, source, up, changes = heappop(self._coming)
            if worker == _MASTER:
                raise SimulationError(
                    f"the master's host, {self._master.name!r}, fails at time {date:.15g}; "
                    "put the master on a healthy host, with --deployment"
                )
            self._schedule(worker, source, changes)
            self._causes[worker] += -1 if up else 1
            if not self._causes[worker]:
                self._past.append((worker, self.down.pop(worker), date))
                yield worker, True
            elif worker not in self.down:
                self.down[worker] = date
                yield worker, False

    def gone_for_good(self) -> set[int]:
        returning = Counter(worker for _, worker, _, up, _ in self._coming if up)
        return {worker for worker in self.down if returning[worker] < self._causes[worker]}

    def some_will_return(self) -> bool:
        return len(self.gone_for_good()) < len(self.down)

    def history(self) -> list[Outage]:
        """Without those that were over before the first arrival."""
        lasting = [(worker, since, math.nan) for worker, since in self.down.items()]
        past = [
            outage for outage in self._past if outage[2] > self._start or outage[1] >= self._start
        ]
        return sorted(past + lasting, key=lambda outage: (outage[1], outage[0]))

    def _schedule(self, worker: int, source: int, changes: Changes) -> None:
        if change := next(changes, None):
            heappush(self._coming, (self._origin + change[0], worker, source, change[1], changes))
        self.next_date = self._coming[0][0] if self._coming else math.inf


def refuse_endless_retries(what: str, attempts: int) -> None:
    if attempts >= MOST_ATTEMPTS:
        raise SimulationError(
            f"the work can never finish: {what} has been lost {attempts:,} times, "
            "since its hosts fail sooner than it ends"
        )


def refuse_if_stalled(hosts: Sequence[Host], since_origin: float, work: str) -> None:
    """End the run if the work has only these hosts to hope for, and none will ever move."""
    if hosts and all(host.has_stalled(since_origin) for host in hosts):
        raise SimulationError(
            f"{work} can never finish: the speed profile of {hosts[0].name!r} stays at 0"
        )


def _from_profile(profile: Profile, since: float) -> Changes:
    alternates = len({value > 0 for _, value in profile.points}) > 1
    up = True
    for date, value in profile.changes(since) if alternates else profile.points:
        if (value > 0) != up:
            up = not up
            yield date, up


def _from_deployment(host: Host) -> Changes:
    if host.joins:
        yield 0.0, False
        yield host.joins, True
    if host.leaves < math.inf:
        yield host.leaves, False


def _at_random(rng: random.Random, since: float, mean_up: float, mean_down: float) -> Changes:
    date = since
    while True:
        for up, mean in ((False, mean_up), (True, mean_down)):
            date += rng.expovariate(1 / mean)
            if date > MAX_SECONDS:
                return
            yield date, up

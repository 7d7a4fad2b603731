"""Which finished maps must run again after hosts fail."""

from collections.abc import Iterable

from simsched.common.errors import SimulationError, listing
from simsched.simulation.mapreduce.attempts import MapReduceSite, ReduceAttempt, TaskAttempt


class LostOutput:
    def __init__(self, site: MapReduceSite) -> None:
        self._site = site
        self._lost: set[int] = set()

    def lose(self, worker: int, done: set[int]) -> None:
        holder = self._site.holder
        for task in self._site.outputs[worker]:
            if holder.get(task) == worker:
                del holder[task]
                self._lost |= {task} & done

    def needed(self, live: Iterable[TaskAttempt], *, reduces_wait: bool) -> list[int]:
        """Take the lost maps whose output some reduce has yet to fetch."""
        if not self._lost:
            return []
        reduces = [attempt for attempt in live if isinstance(attempt, ReduceAttempt)]
        needed = [m for m in self._lost if reduces_wait or any(m not in r.has for r in reduces)]
        self._lost.difference_update(needed)
        return sorted(needed)

    def refuse_if_hopeless(self, maps_done: set[int]) -> None:
        site, gone = self._site, self._site.outages.gone_for_good()
        unreachable = (
            holders
            for task, holders in enumerate(site.replicas)
            if task not in maps_done and gone.issuperset(holders)
        )
        if hosts := gone if len(gone) == len(site.hosts) else next(unreachable, None):
            raise SimulationError(
                "the job can never finish: it needs the chunks or slots of "
                f"{listing(site.hosts[worker].name for worker in sorted(hosts))}, down for good"
            )

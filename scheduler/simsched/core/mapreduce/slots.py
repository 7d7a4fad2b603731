"""The workers' slots, and the attempts that hold them."""

from bisect import bisect_left
from typing import Generic

from simsched.core.phases import A

SHARED = "shared"  # the kind of slot that either phase may use


class Slots(Generic[A]):
    def __init__(self, per_worker: dict[str, list[int]], workers: int) -> None:
        """`per_worker` has the kinds map and reduce, or else only the kind shared."""
        self.per_worker = per_worker
        self.down: set[int] = set()  # the workers that the master knows to be down
        self.holders: list[dict[A, str]] = [{} for _ in range(workers)]  # with their slots' kinds
        self.with_room = {
            kind: [worker for worker, count in enumerate(counts) if count]
            for kind, counts in per_worker.items()
        }
        self.in_cluster = {kind: sum(counts) for kind, counts in per_worker.items()}
        self._in_use = {kind: [0] * workers for kind in per_worker}

    def kind_for(self, phase: str) -> str:
        return SHARED if SHARED in self.per_worker else phase

    def has_room(self, kind: str, worker: int) -> bool:
        is_up = worker not in self.down
        return is_up and self._in_use[kind][worker] < self.per_worker[kind][worker]

    def total(self, kind: str) -> int:
        """On the workers that are up."""
        return self.in_cluster[kind] - sum(self.per_worker[kind][worker] for worker in self.down)

    def take(self, attempt: A, phase: str) -> None:
        self.holders[attempt.worker][attempt] = kind = self.kind_for(phase)
        self._in_use[kind][attempt.worker] += 1
        self._list_if_roomy(kind, attempt.worker)

    def free(self, attempt: A) -> None:
        kind = self.holders[attempt.worker].pop(attempt)
        self._in_use[kind][attempt.worker] -= 1
        self._list_if_roomy(kind, attempt.worker)

    def set_up(self, worker: int, is_up: bool) -> None:
        if is_up:
            self.down.remove(worker)
        else:
            self.down.add(worker)
        for kind in self.per_worker:
            self._list_if_roomy(kind, worker)

    def _list_if_roomy(self, kind: str, worker: int) -> None:
        workers = self.with_room[kind]
        place = bisect_left(workers, worker)
        if workers[place : place + 1] == [worker]:
            del workers[place]
        if self.has_room(kind, worker):
            workers.insert(place, worker)

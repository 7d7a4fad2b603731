"""Where chunks live, and which waiting task a worker gets."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush

from simsched.common.errors import PolicyError

PlaceChunk = Callable[[int, int, int], Iterable[int]]
ChooseTask = Callable[[int, str, Sequence[int], Sequence[int]], int | None]


def spread(chunk: int, workers: int, replicas: int) -> Iterable[int]:
    if replicas >= workers:
        return range(workers)
    return [(chunk + copy * (workers // replicas)) % workers for copy in range(replicas)]


def locality(worker: int, phase: str, waiting: Sequence[int], local: Sequence[int]) -> int | None:
    """A remote map is taken from the far end, which its own holders will reach last."""
    return local[0] if local else waiting[-1 if phase == "map" else 0]


def place_chunks(place: PlaceChunk, chunks: int, workers: int, replicas: int) -> list[list[int]]:
    holders = []
    for chunk in range(chunks):
        answer = place(chunk, workers, replicas)
        try:
            chosen = sorted(set(map(operator.index, answer)))
        except TypeError:
            chosen = []
        if not chosen or chosen[0] < 0 or chosen[-1] >= workers:
            raise PolicyError(
                f"the chunk placement gave {answer!r} for chunk {chunk}; "
                f"expected worker numbers from 0 to {workers - 1}"
            )
        holders.append(chosen)
    return holders


class Backlog:
    """The waiting tasks of one phase."""

    def __init__(self, phase: str, holders: Sequence[Sequence[int]], choose: ChooseTask) -> None:
        self.waiting: set[int] = set()
        self._phase, self._holders, self._choose = phase, holders, choose
        # Heaps, which may still list tasks that have left.
        self._lowest: list[int] = []
        self._highest: list[int] = []
        self._local: defaultdict[int, list[int]] = defaultdict(list)
        for task in range(len(holders)):
            self.add(task)

    def add(self, task: int) -> None:
        self.waiting.add(task)
        heappush(self._lowest, task)
        heappush(self._highest, -task)
        for worker in self._holders[task]:
            heappush(self._local[worker], task)

    def take(self, worker: int) -> int | None:
        if not self.waiting:
            return None
        if self._choose is locality:  # it looks only at the ends, which saves listing the rest
            waiting = self._top(self._lowest) + self._top(self._highest)
            local = self._top(self._local[worker])
        else:
            waiting = sorted(self.waiting)
            local = sorted(self.waiting.intersection(self._local[worker]))
        task = self._choose(worker, self._phase, waiting, local)
        if task is None:
            return None
        if not hasattr(task, "__index__") or task not in self.waiting:
            raise PolicyError(f"the task choice gave {task!r}; expected a waiting {self._phase}")
        self.waiting.remove(task)
        return int(task)

    def _top(self, heap: list[int]) -> list[int]:
        while heap and abs(heap[0]) not in self.waiting:
            heappop(heap)
        return [abs(task) for task in heap[:1]]

"""Runs that have not ended, by the time at which the master must look at each."""

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Generic, Protocol, TypeVar


class Ending(Protocol):
    finish: float  # infinite until it has ended


R = TypeVar("R", bound=Ending)


class Deadlines(Generic[R]):
    def __init__(self) -> None:
        self.not_before = math.inf
        self._heap: list[tuple[float, int, R]] = []
        self._sequence = count()

    def watch(self, run: R, deadline: float) -> None:
        if deadline < math.inf:
            heappush(self._heap, (deadline, next(self._sequence), run))
            self.not_before = self._heap[0][0]

    def next_date(self) -> float:
        heap = self._heap
        while heap and heap[0][2].finish < math.inf:
            heappop(heap)
        self.not_before = heap[0][0] if heap else math.inf
        return self.not_before

    def take(self, due_by: float) -> Iterator[tuple[float, R]]:
        while self.next_date() <= due_by:
            deadline, _, run = heappop(self._heap)
            yield deadline, run

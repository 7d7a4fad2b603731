"""Asking the chunk placement which workers hold each chunk of a job's input."""

import operator
from collections.abc import Callable, Iterable, Sequence

from simsched.base.errors import PolicyError

PlaceChunk = Callable[[int, int, int, Sequence[int]], Iterable[int]]


def place_chunks(
    place: PlaceChunk, chunks: int, replicas: int, racks: Sequence[int]
) -> list[list[int]]:
    holders, workers = [], len(racks)
    for chunk in range(chunks):
        answer = place(chunk, workers, replicas, racks)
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

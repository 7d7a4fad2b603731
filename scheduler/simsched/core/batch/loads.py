"""What is in use besides processors: memory, jobs on a host, and allowances. Each is a counter."""

from typing import NamedTuple, Protocol

import numpy as np

from simsched.base.tables import Ints


class Demand(NamedTuple):
    counters: Ints
    amounts: Ints


class Load(Protocol):
    """The values of the counters, or their peaks over a stretch of time."""

    def __getitem__(self, counters: Ints, /) -> Ints: ...


class _Peak:
    """Worked out only for the counters that are asked for, which are usually few."""

    def __init__(self, table: Ints, rows: list[int]) -> None:
        self._table = table
        self._starts = np.array(rows)[:, None] * table.shape[1]
        self._known: dict[bytes, Ints] = {}

    def __getitem__(self, counters: Ints) -> Ints:
        if (key := counters.tobytes()) not in self._known:
            self._known[key] = self._table.take(self._starts + counters).max(axis=0)
        return self._known[key]


class LoadSteps:
    """The counters during each step of an availability profile."""

    def __init__(self, counters: int) -> None:
        self._table = np.zeros((16, counters), np.int64)
        self._rows = [0]  # steps come and go, and their rows stay where they are
        self._spare = list(range(1, 16))

    def split(self, step: int) -> None:
        """Insert a step here, equal to the one before."""
        if not self._spare:
            self._spare = list(range(len(self._table), 2 * len(self._table)))
            self._table = np.concatenate([self._table, np.empty_like(self._table)])
        self._rows.insert(step, self._spare.pop())
        self._table[self._rows[step]] = self._table[self._rows[step - 1]]

    def drop(self, first: int, stop: int) -> None:
        self._spare += self._rows[first:stop]
        del self._rows[first:stop]

    def change(self, first: int, stop: int, demand: Demand, sign: int) -> None:
        rows = np.array(self._rows[first:stop], int)[:, None]
        self._table[rows, demand.counters] += sign * demand.amounts

    def peak(self, first: int, stop: int) -> Load:
        return _Peak(self._table, self._rows[first:stop])

    def latest_first(self, first: int, stop: int, counters: Ints) -> Ints:
        """A row for each of these steps, backwards."""
        if stop == first + 1:
            block: Ints = self._table[self._rows[first]].take(counters)[None]
        else:
            starts = np.array(self._rows[first:stop][::-1]) * self._table.shape[1]
            block = self._table.take(starts[:, None] + counters)
        return block

    def same_as_previous(self, step: int) -> bool:
        return np.array_equal(self._table[self._rows[step]], self._table[self._rows[step - 1]])

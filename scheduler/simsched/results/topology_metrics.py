"""How close together each job's processors were."""

from typing import Any

import numpy as np

from simsched.platform.topology import Level, Topology, levels_of
from simsched.results.tables import Column

_NAMES = ("contiguity_factor", "contiguous_jobs", "locality_factor", "local_jobs", "level_factor")


class _Runs:
    """The runs of all jobs, end to end. Those of job j begin at `offsets[j]`."""

    def __init__(self, allocations: Column) -> None:
        self.counts = np.array([text.count(" ") + 1 for text in allocations])
        self.offsets = np.cumsum(self.counts) - self.counts
        pairs = (
            " ".join([run if "-" in run else f"{run} {run}" for run in text.split()])
            for text in allocations
        )
        ends = np.fromstring(" ".join(pairs).replace("-", " "), np.int64, sep=" ")
        self.first, self.last = ends[::2], ends[1::2]

    def blocks_touched(self, level: Level) -> Column:
        block_of = level.block_of
        if (np.diff(block_of) < 0).any():  # some block is not one range of numbers
            spans = [block_of[a : b + 1] for a, b in zip(self.first, self.last, strict=True)]
            jobs = (spans[at : at + n] for at, n in zip(self.offsets, self.counts, strict=True))
            return np.array([len(np.unique(np.concatenate(job))) for job in jobs])
        low, high = block_of[self.first], block_of[self.last]
        counted_already = low == np.roll(high, 1)
        counted_already[self.offsets] = False
        touched: Column = np.add.reduceat(high - low + 1 - counted_already, self.offsets)
        return touched


def topology_metrics(allocations: Column, sizes: Column, topology: Topology) -> dict[str, Any]:
    if len(allocations) == 0:
        return {name: 0 if name.endswith("_jobs") else None for name in _NAMES}
    levels, runs = levels_of(topology), _Runs(allocations)
    last_processor = len(levels[0].block_of) - 1
    wraps = (runs.first[runs.offsets] == 0) & (
        runs.last[runs.offsets + runs.counts - 1] == last_processor
    )
    pieces = np.where((runs.counts == 2) & wraps, 1, runs.counts)
    touched = [runs.blocks_touched(level) for level in levels]
    locality = touched[0] / np.ceil(sizes / levels[0].largest)
    level = 1 + np.sum([count > 1 for count in touched], axis=0)
    best = 1 + np.searchsorted([level.largest for level in levels], sizes)
    values = pieces.mean(), np.sum(pieces == 1), locality.mean(), np.sum(locality == 1)
    return dict(zip(_NAMES, (*values, np.mean(level / best)), strict=True))

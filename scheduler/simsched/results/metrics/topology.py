"""How close together each job's processors were."""

from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.platform.topology import Level, Topology, levels_of
from simsched.results.ranges import Ranges

_NAMES = ("contiguity_factor", "contiguous_jobs", "locality_factor", "local_jobs", "level_factor")


def _blocks_touched(runs: Ranges, level: Level) -> Column:
    block_of = level.block_of
    if (np.diff(block_of) < 0).any():  # some block is not one range of numbers
        spans = [block_of[a : b + 1] for a, b in zip(runs.first, runs.last, strict=True)]
        jobs = (spans[at : at + n] for at, n in zip(runs.offsets, runs.counts, strict=True))
        return np.array([len(np.unique(np.concatenate(job))) for job in jobs])
    low, high = block_of[runs.first], block_of[runs.last]
    counted_already = low == np.roll(high, 1)
    counted_already[runs.offsets] = False
    touched: Column = np.add.reduceat(high - low + 1 - counted_already, runs.offsets)
    return touched


def topology_metrics(allocations: Column, sizes: Column, topology: Topology) -> dict[str, Any]:
    if len(allocations) == 0:
        return {name: 0 if name.endswith("_jobs") else None for name in _NAMES}
    levels, runs = levels_of(topology), Ranges(allocations)
    last_processor = len(levels[0].block_of) - 1
    wraps = (runs.first[runs.offsets] == 0) & (
        runs.last[runs.offsets + runs.counts - 1] == last_processor
    )
    pieces = np.where((runs.counts == 2) & wraps, 1, runs.counts)
    touched = [_blocks_touched(runs, level) for level in levels]
    locality = touched[0] / np.ceil(sizes / levels[0].largest)
    level = 1 + np.sum([count > 1 for count in touched], axis=0)
    best = 1 + np.searchsorted([level.largest for level in levels], sizes)
    values = pieces.mean(), np.sum(pieces == 1), locality.mean(), np.sum(locality == 1)
    return dict(zip(_NAMES, (*values, np.mean(level / best)), strict=True))

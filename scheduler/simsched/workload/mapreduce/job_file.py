"""A MapReduce job, in MRSG's file format."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, located
from simsched.base.notes import note, note_unused
from simsched.options.mapreduce import MapReduceOptions, chunk_size
from simsched.workload.mapreduce.model import (
    COSTS,
    SLOT_KEYS,
    USUAL_CHUNK_SIZE,
    USUAL_SLOTS,
    MapReduceRecord,
    Workload,
)

# The keys that MRSG-Update and MRA++ add.
_COSTS_BY_SIZE = ("map_task_cost", "reduce_task_cost", "intermed_perc")
_ONLY_IN_MRA = ("grain_factor", "perc_num_volatile_node", "failure_timeout")
_UNITS = "|".join([*units.flops.units, *units.size.units])
_SPACE_BEFORE_A_UNIT = re.compile(rf"(?<=[\d.])\s+(?=({_UNITS})\b)")

_KEYS: dict[str, Callable[[str], Any]] = {
    "input_chunks": units.count,
    "dfs_replicas": units.count,
    "map_slots": units.count,
    "reduces": units.whole,
    "reduce_slots": units.whole,
    "chunk_size": chunk_size,
    **{name: MapReduceOptions.declared()[name].convert for name in COSTS},
    **dict.fromkeys(_COSTS_BY_SIZE + _ONLY_IN_MRA, units.number),
}


def read_job_file(path: Path, text: str) -> dict[str, Any]:
    """Its values, by their keys."""
    values = dict(_entries(path, text))
    note_unused(path, "keys", [key for key in _ONLY_IN_MRA if values.pop(key, None) is not None])
    return values


def job_of(path: Path, stated: dict[str, Any], overrides: dict[str, Any]) -> Workload:
    """`overrides` are the values that options give, in place of the keys of the same names."""
    values = stated | overrides
    if by_size := {key: values.pop(key) for key in _COSTS_BY_SIZE if key in values}:
        values = _costs_from_sizes(by_size, values, path) | values
    if "input_chunks" not in values:
        raise InputError(f"{path}: the number of maps is missing; add, say, `input_chunks 100`")
    if "map_flops" not in values:
        raise InputError(f"{path}: maps have no cost; add `map_flops 100Gf`, or give --map-flops")
    slots = {name: values.pop(name) for name in SLOT_KEYS if name in values}
    job = MapReduceRecord(**values)
    if job.reduces:
        for name in COSTS:
            if name not in values:
                note(f"neither the file nor an option gives {name}; it is taken as 0.", path)
    return Workload([job], is_list=False, slots=slots)


def _costs_from_sizes(given: dict[str, float], rest: dict[str, Any], path: Path) -> dict[str, Any]:
    """As in the example program of MRSG-Update: a cost is flops for each MiB, over the slots."""
    size = rest.get("chunk_size", USUAL_CHUNK_SIZE)
    reduces = rest.get("reduces", 1)
    map_slots, reduce_slots = (max(1, rest.get(name, USUAL_SLOTS)) for name in SLOT_KEYS)
    sent = size * given.get("intermed_perc", 100) / 100 / max(1, reduces)
    costs = {"map_output_bytes": sent // 1}
    if "map_task_cost" in given:
        costs["map_flops"] = given["map_task_cost"] * size / 2**20 / map_slots
    if "reduce_task_cost" in given:
        costs["reduce_flops"] = given["reduce_task_cost"] * sent / 2**20 / reduce_slots
    if taken := [f"{name} {cost:.6g}" for name, cost in costs.items() if name not in rest]:
        note(f"its costs are read as MRSG-Update's example does: {', '.join(taken)}.", path)
    return {name: (cost,) for name, cost in costs.items()}


def _words(line: str) -> list[str]:
    """A list is one word, and so is a number with its unit."""
    text = re.sub(r"\s*,\s*", ",", line.partition("#")[0])
    return re.findall(r"[^\s=:]+", _SPACE_BEFORE_A_UNIT.sub("", text))


def _entries(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    lines = enumerate(text.splitlines(), 1)
    words = iter([(number, word) for number, line in lines for word in _words(line)])
    seen = set()
    for number, word in words:
        with located(f"{path}, line {number}"):
            if (key := re.sub("^(mrsg|mra)_", "", word.lower())) not in _KEYS:
                raise InputError(f"unknown key {word!r}; {choices_hint(key, _KEYS)}")
            if key in seen:
                raise InputError(f"{key} is given twice; keep one")
            seen.add(key)
            with located(key):
                value = _KEYS[key](next(words, (0, "nothing"))[1])
        yield key, value

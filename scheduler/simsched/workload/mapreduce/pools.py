"""The pools among which the fair scheduler shares the slots, and our own file of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, located
from simsched.files.jsonfile import parse_toml
from simsched.options.declare import OneOf

_KEYS: dict[str, Callable[[Any], Any]] = {
    "weight": units.number.positive,
    "min_share": units.whole,
    "max_share": units.count,
    "max_jobs": units.count,
    "order": OneOf(("fair", "fifo")),
}


@dataclass(frozen=True, eq=False)
class Pool:
    """Shares are slots. A job with no pool has one of its own, with an empty name."""

    name: str = ""
    weight: float = 1.0
    min_share: int = 0
    max_share: float = math.inf
    order: str = "fair"
    max_jobs: float = math.inf  # that run at once


class Unusable(NamedTuple):
    """A setting that would change the schedule, and that is not modelled."""

    place: str
    reason: str  # with the remedy


class Assignment(NamedTuple):
    """What a file of pools means for the jobs of one run."""

    pool_named: dict[str, Pool]  # by the name that jobs give, which may be empty
    undeclared: set[str]  # pools that jobs are in, and the file lacks
    idle: set[str]  # pools that the file has, and no job is in
    unusable: list[Unusable]


def read_toml_pools(path: Path, text: str, names: set[str]) -> Assignment:
    stated = _read(path, text)
    pools = {name: stated.get(name) or Pool(name) for name in names}
    return Assignment(pools, names - stated.keys(), stated.keys() - names, [])


def _read(path: Path, text: str) -> dict[str, Pool]:
    content = parse_toml(text, path)
    tables = content.get("pools")
    is_well_formed = isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())
    if content.keys() != {"pools"} or not is_well_formed:
        raise InputError(f"{path}: expected only tables such as [pools.NAME], with keys below each")
    pools = {}
    for name, table in content["pools"].items():
        with located(f"{path}: pool {name!r}"):
            pools[name] = pool = Pool(name, **dict(_entry(*item) for item in table.items()))
            if pool.min_share > pool.max_share:
                raise InputError("its min_share is over its max_share; lower it")
    return pools


def _entry(written: str, value: Any) -> tuple[str, Any]:
    if (key := written.replace("-", "_")) not in _KEYS:
        raise InputError(f"unknown key {written!r}; {choices_hint(key, _KEYS)}")
    with located(key):
        return key, _KEYS[key](value)

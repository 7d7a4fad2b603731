"""`--limits`: queues, caps by group and architecture, and the pad."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, listing, located
from simsched.base.notes import note
from simsched.base.tables import Column
from simsched.files.dates import duration
from simsched.files.jsonfile import read_toml, typed


@dataclass(frozen=True)
class QueueLimits:
    hosts: Column  # a flag for each worker
    max_running: float = math.inf
    max_cpus: float = math.inf
    max_memory: float = math.inf
    max_walltime: float = math.inf


@dataclass(frozen=True)
class Cap:
    hosts: Column
    group: str
    architecture: str = ""
    cpus: float = math.inf
    memory: float = math.inf


@dataclass(frozen=True)
class Limits:
    pad: float = 0.0
    queues: dict[str, QueueLimits] = field(default_factory=dict)
    caps: list[Cap] = field(default_factory=list)
    stated_queues: list[str] = field(default_factory=list)  # the others are partitions

    def caps_on(self, group: str) -> list[Cap]:
        """A default cap holds for each group that has none of its own on that architecture."""
        own = [cap for cap in self.caps if cap.group == group]
        covered = {cap.architecture for cap in own}
        defaults = [c for c in self.caps if c.group == "default" and c.architecture not in covered]
        return own + defaults if group else []


def of_architecture(resources: Mapping[str, Column], architecture: str) -> Column:
    """A host that states none matches any."""
    stated = resources["architecture"]
    matching: Column = (stated == architecture) | (stated == "") | (not architecture)
    return matching


def note_idle_limits(path: Path, limits: Limits, groups: set[str], queues: set[str]) -> None:
    """`groups` and `queues` are those that the jobs name, with "" for a job that names none."""
    if not (limits.pad or limits.stated_queues or limits.caps):
        note("it sets no limit.", path)
    for cap in limits.caps:
        if cap.group == "default" and not any(groups):
            note("the default cap limits nothing, since no job has a group.", path)
        elif cap.group != "default" and cap.group not in groups:
            hint = choices_hint(cap.group, sorted(filter(None, groups)))
            note(f"no job has the group {cap.group!r}, so its cap limits nothing; {hint}", path)
    if "" not in queues and (
        idle := [repr(name) for name in limits.stated_queues if name not in queues]
    ):
        note(f"queues that no job names, so that none runs there: {listing(idle, 20)}.", path)


def read_limits(
    path: Path, resources: Mapping[str, Column], partitions: Mapping[str, QueueLimits]
) -> Limits:
    """A queue keeps whatever the file does not change of the partition that has its name."""
    content = read_toml(path)
    with located(path):
        top = _values(content, {"pad": duration, "queues": lambda x: x, "caps": lambda x: x})
        tables = typed(top.get("queues", {}), dict[str, dict[str, Any]], "[queues.NAME]")
        caps = typed(top.get("caps", []), list[dict[str, Any]], "[[caps]]")
        everywhere = QueueLimits(np.ones(len(resources["name"]), bool))
        queues = {
            name: _queue(name, table, partitions.get(name, everywhere), resources)
            for name, table in tables.items()
        }
        return Limits(
            top.get("pad", 0.0),
            {**partitions, **queues},
            [_cap(number, table, resources) for number, table in enumerate(caps, 1)],
            stated_queues=list(queues),
        )


def _queue(
    name: str, table: dict[str, Any], base: QueueLimits, resources: Mapping[str, Column]
) -> QueueLimits:
    def hosts(patterns: object) -> Column:
        names = resources["name"].tolist()
        chosen = np.zeros(len(names), bool)
        for pattern in map(str, patterns if isinstance(patterns, list) else [patterns]):
            matches = np.array([host == pattern or fnmatchcase(host, pattern) for host in names])
            if not matches.any():
                raise InputError(f"{pattern!r} matches no worker; {choices_hint(pattern, names)}")
            chosen |= matches
        return chosen

    keys: dict[str, Callable[[Any], Any]] = {
        "hosts": hosts,
        "max_running": units.whole,
        "max_cpus": units.whole,
    }
    with located(f"queue {name!r}"):
        more = {"max_memory": units.whole_bytes, "max_walltime": duration}
        return replace(base, **_values(table, {**keys, **more}))


def _cap(number: int, table: dict[str, Any], resources: Mapping[str, Column]) -> Cap:
    keys: dict[str, Callable[[Any], Any]] = {"group": str, "architecture": lambda x: str(x).lower()}
    with located(f"cap {number}"):
        values = _values(table, keys | {"cpus": units.whole, "memory": units.whole_bytes})
        if "group" not in values:
            raise InputError('it names no group; add group = "NAME", or "default" for each')
        if not values.keys() & {"cpus", "memory"}:
            raise InputError("it caps nothing; add cpus or memory")
        architecture = values.get("architecture", "")
        if not (hosts := of_architecture(resources, architecture)).any():
            hint = choices_hint(architecture, sorted(set(resources["architecture"])))
            raise InputError(f"no worker has the architecture {architecture!r}; {hint}")
        return Cap(hosts, **values)


def _values(table: dict[str, Any], keys: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if key not in keys:
            raise InputError(f"unknown key {key!r}; {choices_hint(key, keys)}")
        with located(key):
            values[key] = keys[key](value)
    return values

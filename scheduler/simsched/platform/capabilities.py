"""What the workers offer, as numpy columns."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from simsched.base import units
from simsched.base.columns import Column, read_only
from simsched.base.errors import located
from simsched.platform.model import Platform
from simsched.platform.power import POWER_PROPERTIES

HELD = ("cores", "gpus", "fpgas", "memory")  # what a task has to itself while it runs
PARTS = (1000, 1000, 1, 1)  # into which each of these is divided, so that sums are exact


# How each property is read, and what a host that does not state it has.
_PROPERTIES: dict[str, tuple[Callable[[str], Any], Any]] = {
    "gpus": (units.whole, 0),
    "fpgas": (units.whole, 0),
    "memory": (units.whole_bytes, math.inf),
    "gpu_memory": (units.whole_bytes, 0.0),
    "gpu_model": (str.strip, ""),
    "storage": (units.whole_bytes, math.inf),
    "architecture": (units.word, ""),
    "os": (units.word, ""),
    "software": (units.words, frozenset()),
    "queues": (units.words, frozenset()),
}
KNOWN_PROPERTIES = {*_PROPERTIES, "ram", "role", "slurm_weight", *POWER_PROPERTIES}


def capabilities(platform: Platform) -> dict[str, Column]:
    """The standard columns, and one for each other property: numbers if it can be, or text."""
    hosts = platform.workers
    columns: dict[str, Column] = {
        "index": np.arange(len(hosts)),
        "name": np.array([host.name for host in hosts], object),
        "speed": np.array([host.speed for host in hosts]),
        "cores": np.array([host.cores for host in hosts]),
    }
    stated = {name for host in hosts for name in host.properties}
    for name, (read, default) in _PROPERTIES.items():
        kind = type(default) if isinstance(default, int | float) else object
        column = columns[name] = np.full(len(hosts), default, kind)
        if name not in stated:
            continue
        for index, host in enumerate(hosts):
            if name in host.properties:
                with located(f"{platform.path}, line {host.line}: property {name}"):
                    column[index] = read(host.properties[name])
    for name in sorted(stated - set(columns)):
        cells = [host.properties.get(name, "") for host in hosts]
        try:
            columns[name] = np.array([cell or "nan" for cell in cells], float)
        except ValueError:
            columns[name] = np.array(cells, object)
    return {name: read_only(column) for name, column in columns.items()}

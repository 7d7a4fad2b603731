"""`--resize`: capacity that grows and shrinks during a run."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.columns import Column
from simsched.base.errors import choices_hint
from simsched.files.csvfile import Row, Sheet
from simsched.files.dates import on_the_clock
from simsched.files.disk import read_text
from simsched.platform.capabilities import HELD

_COLUMNS = ("time", "host", "resource", "change")


class Resize(NamedTuple):
    time: float
    host: int
    resource: int  # a position in HELD
    capacity: float  # from then on


def read_resizes(path: Path, resources: Mapping[str, Column], origin: float) -> list[Resize]:
    """Changes of one host's resource at one time are merged. Seconds count from `origin`."""
    hosts = {name: index for index, name in enumerate(resources["name"])}
    sheet = Sheet(path, read_text(path), dict.fromkeys(_COLUMNS, ()), _COLUMNS)
    sheet.note_unknown_columns()
    changes: dict[tuple[float, int, str], tuple[float, Row]] = {}
    for row in sheet:
        name, resource = row.text("host"), row.text("resource").lower()
        if name not in hosts:
            raise row.fault(f"no worker is named {name!r}; {choices_hint(name, hosts)}")
        if resource not in HELD:
            raise row.fault(f"unknown resource {resource!r}; {choices_hint(resource, HELD)}")
        amount = units.signed(units.whole_bytes if resource == "memory" else units.whole)
        time = row.value("time", lambda cell: on_the_clock(sheet.calendar.moment(cell), origin))
        key = time, hosts[name], resource
        changes[key] = changes.get(key, (0, row))[0] + row.value("change", amount), row

    current: dict[tuple[int, str], float] = {}
    resizes = []
    for time, host, resource in sorted(changes):
        change, row = changes[time, host, resource]
        stated = float(resources[resource][host])
        capacity = current[host, resource] = current.get((host, resource), stated) + change
        if stated == math.inf:
            raise row.fault("the host states no memory to change; give it a memory property")
        if capacity < 0:
            raise row.fault(f"this leaves {capacity:g} {resource}; remove less")
        if resource == "cores" and capacity > stated:
            raise row.fault(f"the platform has only {stated:g} cores there; remove some first")
        resizes.append(Resize(time, host, HELD.index(resource), capacity))
    return resizes

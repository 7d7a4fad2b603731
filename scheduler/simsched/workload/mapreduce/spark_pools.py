"""Spark's allocation file, usually `fairscheduler.xml`."""

from pathlib import Path

from simsched.base import units
from simsched.base.notes import note, note_unused
from simsched.files.xmlfile import Element, attribute, fault, setting, value_or
from simsched.options.declare import OneOf
from simsched.workload.mapreduce.pools import Assignment, Pool

_DEFAULT_POOL = "default"  # of the jobs that name none
_READ = ("allocations", "pool", "weight", "minShare", "schedulingMode")


def read_spark_pools(root: Element, path: Path, names: set[str]) -> Assignment:
    pools: dict[str, Pool] = {}
    for element in root.iter("pool"):
        pool = _pool(element)
        if pools.setdefault(pool.name, pool) is not pool:
            raise fault(element, f"pool {pool.name!r} is declared twice; keep one")
    declared = set(pools)
    note("it is read as Spark's, so a pool with no schedulingMode runs its jobs in turn.", path)
    note_unused(path, "elements", (f"<{e.tag}>" for e in root.iter("*") if e.tag not in _READ))
    pool_named = {}
    for given in names:
        name = given or _DEFAULT_POOL
        pool_named[given] = pools.setdefault(name, Pool(name, order="fifo"))
    used = {pool.name for pool in pool_named.values()}
    return Assignment(pool_named, used - declared - {_DEFAULT_POOL}, declared - used, [])


def _pool(element: Element) -> Pool:
    return Pool(
        attribute(element, "name", str.strip),
        weight=value_or(setting(element, ["weight"]), units.number.positive, 1.0),
        min_share=value_or(setting(element, ["minShare"]), units.whole, 0),
        order=value_or(setting(element, ["schedulingMode"]), _mode, "fifo"),
    )


def _mode(text: str) -> str:
    return OneOf(("fair", "fifo"))(text.lower())

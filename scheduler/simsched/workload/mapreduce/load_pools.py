"""`--pools`: putting the jobs in the pools of a file, whatever its format."""

from dataclasses import replace
from pathlib import Path

from simsched.base import units
from simsched.base.errors import InputError, listing
from simsched.base.notes import note, note_unused
from simsched.files.disk import decoded, read_bytes
from simsched.files.xmlfile import Element, attribute, fault, parse_xml, setting, value_or
from simsched.options.declare import OneOf
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.mapreduce.hadoop_pools import HadoopPools, is_hadoops
from simsched.workload.mapreduce.model import MapReduceRecord
from simsched.workload.mapreduce.pools import Assignment, Pool, Unusable, read_toml_pools

_IGNORE = "pool-settings"
_SPARKS_DEFAULT_POOL = "default"  # of the jobs that name none
_READ_OF_SPARKS = ("allocations", "pool", "weight", "minShare", "schedulingMode")


def put_in_pools(
    jobs: list[MapReduceRecord],
    options: MapReduceOptions,
    slots: int,
    ignored: set[str],
    *,
    can_be_pooled: bool,
) -> tuple[list[MapReduceRecord], dict[str, Pool]]:
    """The jobs, each with the name that its pool has in the file, and those pools by name.

    `slots` is how many maps the cluster can run at once. What --ignore leaves out joins `ignored`.
    """
    if path := options.pools:
        found = _read(path, jobs, slots, has_one_kind_of_slot=bool(options.slots))
        if options.scheduler != "fifo" and can_be_pooled:
            _note_names_that_do_not_match(found, path)
            if found.unusable:
                _refuse_unless_ignored(found.unusable, options)
                ignored.add(_IGNORE)
            jobs = [replace(job, pool=found.pool_named[job.pool].name) for job in jobs]
            pools = {pool.name: pool for pool in found.pool_named.values() if pool.name}
            return jobs, dict(sorted(pools.items()))
    return jobs, {name: Pool(name) for name in sorted({job.pool for job in jobs} - {""})}


def _read(
    path: Path, jobs: list[MapReduceRecord], slots: int, *, has_one_kind_of_slot: bool
) -> Assignment:
    data = read_bytes(path)
    text = decoded(data, path)
    names = {job.pool for job in jobs}
    if not text.lstrip().startswith("<"):
        return read_toml_pools(path, text, names)
    if "yarn.scheduler.capacity" in text or "mapred.capacity-scheduler" in text:
        raise InputError(
            f"{path}: it configures Hadoop's Capacity Scheduler, which is not modelled; "
            "give the Fair Scheduler's allocation file, or pools in TOML"
        )
    root = parse_xml(data, path, "allocations")
    if is_hadoops(root, path):
        return HadoopPools(root, path, slots, has_one_kind_of_slot).assign(jobs)
    return _read_spark_pools(root, path, names)


def _note_names_that_do_not_match(found: Assignment, path: Path) -> None:
    if undeclared := sorted(found.undeclared - {""}):
        names = listing(undeclared, 20)
        note(f"pools that jobs name and it lacks have the defaults: {names}.", path)
    if found.idle:
        note(f"pools that no job names: {listing(sorted(found.idle), 20)}.", path)


def _refuse_unless_ignored(unusable: list[Unusable], options: MapReduceOptions) -> None:
    if _IGNORE not in options.ignore:
        place, reason = unusable[0]
        raise InputError(f"{options.pools}, {place}: {reason}, or give --ignore {_IGNORE}")
    places = listing((each.place for each in unusable), 20)
    note(f"not followed, as --ignore {_IGNORE} asks: {places}.", options.pools)


def _read_spark_pools(root: Element, path: Path, names: set[str]) -> Assignment:
    """Spark's allocation file, usually `fairscheduler.xml`."""
    pools: dict[str, Pool] = {}
    for element in root.iter("pool"):
        pool = _spark_pool(element)
        if pools.setdefault(pool.name, pool) is not pool:
            raise fault(element, f"pool {pool.name!r} is declared twice; keep one")
    declared = set(pools)
    note("it is read as Spark's, so a pool with no schedulingMode runs its jobs in turn.", path)
    unused = (f"<{each.tag}>" for each in root.iter("*") if each.tag not in _READ_OF_SPARKS)
    note_unused(path, "elements", unused)
    pool_named = {}
    for given in names:
        name = given or _SPARKS_DEFAULT_POOL
        pool_named[given] = pools.setdefault(name, Pool(name, order="fifo"))
    used = {pool.name for pool in pool_named.values()}
    return Assignment(pool_named, used - declared - {_SPARKS_DEFAULT_POOL}, declared - used, [])


def _spark_pool(element: Element) -> Pool:
    return Pool(
        attribute(element, "name", str.strip),
        weight=value_or(setting(element, ["weight"]), units.number.positive, 1.0),
        min_share=value_or(setting(element, ["minShare"]), units.whole, 0),
        order=value_or(setting(element, ["schedulingMode"]), _mode, "fifo"),
    )


def _mode(text: str) -> str:
    return OneOf(("fair", "fifo"))(text.lower())

"""`--pools`: putting the jobs in the pools of a file, whatever its format."""

from dataclasses import replace
from pathlib import Path

from simsched.base.errors import InputError, listing
from simsched.base.notes import note
from simsched.files.disk import decoded, read_bytes
from simsched.files.xmlfile import parse_xml
from simsched.options.mapreduce import MapReduceOptions
from simsched.workload.mapreduce.hadoop_pools import HadoopPools, is_hadoops
from simsched.workload.mapreduce.model import JobRecord, Workload
from simsched.workload.mapreduce.pools import Assignment, Pool, Unusable, read_toml_pools
from simsched.workload.mapreduce.spark_pools import read_spark_pools

_IGNORE = "pool-settings"


def put_in_pools(
    workload: Workload, options: MapReduceOptions, slots: int, ignored: set[str]
) -> dict[str, Pool]:
    """Give each job the name that its pool has in the file, and return those pools by name.

    `slots` is how many maps the cluster can run at once. What --ignore leaves out joins `ignored`.
    """
    jobs, path = workload.jobs, options.pools
    if path:
        found = _read(path, jobs, slots, has_one_kind_of_slot=bool(options.slots))
        if options.scheduler != "fifo" and workload.is_list:
            _note_names_that_do_not_match(found, path)
            if found.unusable:
                _refuse_unless_ignored(found.unusable, options)
                ignored.add(_IGNORE)
            pool_named = found.pool_named
            jobs[:] = [replace(job, pool=pool_named[job.pool].name) for job in jobs]
            pools = {pool.name: pool for pool in pool_named.values() if pool.name}
            return dict(sorted(pools.items()))
    return {name: Pool(name) for name in sorted({job.pool for job in jobs} - {""})}


def _read(
    path: Path, jobs: list[JobRecord], slots: int, *, has_one_kind_of_slot: bool
) -> Assignment:
    data = read_bytes(path)
    text, names = decoded(data, path), {job.pool for job in jobs}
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
    return read_spark_pools(root, path, names)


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

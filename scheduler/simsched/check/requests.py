"""The audit of what batch jobs asked for besides processors: times, parents, nodes and GPUs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.tables import Record
from simsched.check.findings import TOLERANCE
from simsched.check.holdings import Holding, Hosts, overloads
from simsched.files.csvfile import Row, Sheet
from simsched.files.disk import read_text

_TIMES = ("submission_time", "starting_time", "finish_time", "eligible_time")
_COUNTS = ("gpus", "nodes", "max_nodes", "throttle", "exclusive")
_COLUMNS = dict.fromkeys(["job_id", "allocated_resources", "array", *_TIMES, *_COUNTS], ())


class _Job(NamedTuple):
    name: str
    ranges: str
    array: str
    submit: float
    start: float
    finish: float
    eligible: float
    gpus: int
    nodes: int
    max_nodes: int
    throttle: int
    exclusive: int


def request_faults(path: Path, hosts: Hosts, dependencies: list[Record]) -> Iterator[str]:
    every_job = list(map(_job, Sheet(path, read_text(path), _COLUMNS, ["job_id"])))
    jobs = [job for job in every_job if not math.isnan(job.start)]
    for job in jobs:
        if job.start < job.eligible - TOLERANCE:
            yield f"job {job.name} starts at {job.start:.15g}, before it is eligible"
    by_name = {job.name: job for job in jobs}
    last_of_array = {(j.array, j.submit): j for j in sorted(jobs, key=lambda job: job.finish)}
    for edge in dependencies:
        child = by_name.get(edge["child"])
        parent = last_of_array.get((edge["parent"], edge.get("array_submit", math.nan)))
        parent = parent or by_name.get(edge["parent"])
        free_at = parent.finish + edge["think_time"] if parent else math.inf
        if child and child.start < free_at - TOLERANCE:
            yield f"job {child.name} starts too soon for its parent, job {edge['parent']}"

    throttles = {job.array: job.throttle for job in jobs if job.throttle}
    members = (Holding(j.name, j.start, j.finish, j.array, 1) for j in jobs if j.throttle)
    for over in overloads(members, throttles):
        most = throttles[over.place]
        yield f"job {over.holder} puts array {over.place} over its throttle of {most}"
    yield from _shape_faults([job for job in jobs if job.gpus or job.nodes or job.max_nodes], hosts)
    if any(job.exclusive for job in jobs):
        yield from _exclusive_faults(jobs, hosts)


def _job(row: Row) -> _Job:
    names = (
        row.text(name).removeprefix("'") for name in ("job_id", "allocated_resources", "array")
    )
    times = (row.value(name, units.signed(units.number), math.nan) for name in _TIMES)
    return _Job._make([*names, *times, *(row.value(name, units.whole, 0) for name in _COUNTS)])


def _exclusive_faults(jobs: list[_Job], hosts: Hosts) -> Iterator[str]:
    """A host has a place for every job, and an exclusive one takes them all."""
    places = len(jobs)
    holdings = [
        Holding(job.name, job.start, job.finish, host, places if job.exclusive else 1)
        for job in jobs
        for host in hosts.counts(job.ranges)
    ]
    for over in overloads(holdings, dict.fromkeys(hosts.capacities("gpus"), places)):
        yield f"job {over.holder} shares {over.place}, which a job has to itself"


def _shape_faults(jobs: list[_Job], hosts: Hosts) -> Iterator[str]:
    gpus = []
    for job in jobs:
        counts = hosts.counts(job.ranges)
        if len(counts) > (job.max_nodes or math.inf) or len(counts) != (job.nodes or len(counts)):
            yield f"job {job.name} is on {len(counts)} hosts, and not {job.nodes or job.max_nodes}"
        elif job.nodes and max(counts.values()) - min(counts.values()) > 1:
            yield f"job {job.name} has its processors spread unevenly over its hosts"
        for place, host in enumerate(counts):
            each, odd = divmod(job.gpus, len(counts))
            gpus.append(Holding(job.name, job.start, job.finish, host, each + (place < odd)))
    for over in overloads(gpus, hosts.capacities("gpus")):
        yield f"job {over.holder} puts {over.place} over its GPUs at {over.start:.15g}"

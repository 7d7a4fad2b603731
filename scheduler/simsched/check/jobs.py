"""The audit of a Batsim-style table of jobs. A batch run's audit begins in the same way."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from simsched.base import units
from simsched.base.bounds import MAX_PROCESSORS
from simsched.base.processors import parse_runs
from simsched.base.tables import Record
from simsched.check.findings import TOLERANCE, Audit, Stay, overlaps
from simsched.files.csvfile import Row, Sheet
from simsched.files.disk import read_text
from simsched.results.ranges import RANGES

_COLUMNS = {
    "job_id": (),
    "submission_time": (),
    "requested_number_of_resources": ("requested_number_of_processors",),
    "starting_time": (),
    "finish_time": (),
    "allocated_resources": ("allocated_processors",),
    "requested_time": (),
    "execution_time": (),
    "final_state": (),
    "workload_name": (),
    "grace_time": (),
    "preemptions": (),
    "computed_time": (),
    "processor_seconds": (),
}
_REQUIRED = tuple(_COLUMNS)[:6]
_signed = units.signed(units.number)


def audit_jobs(path: Path) -> Audit:
    jobs = [_job(row) for row in Sheet(path, read_text(path), _COLUMNS, _REQUIRED)]
    faults = list(row_faults(jobs))
    stays = []
    for job in jobs:
        if job["final_state"] != "REJECTED":
            name = f"job {job['job_id']}"
            stay = Stay(job["starting_time"], job["finish_time"], name, job["allocated_resources"])
            seconds = stay.finish - stay.start
            faults += execution_faults(job, seconds)
            faults += stay_faults(stay, job, MAX_PROCESSORS)
            faults += overrun_faults(name, job, seconds)
            stays.append(stay)
    faults += map(str, overlaps(stays))
    return Audit(f"{len(jobs):,} jobs", faults)


def _job(row: Row) -> Record:
    was_preempted = row.value("preemptions", units.whole, 0)
    if was_preempted or row.text("computed_time") or row.text("processor_seconds"):
        raise row.fault(
            "jobs of this run were stopped or resized, which only its attempts.csv shows; "
            "give the result's folder"
        )
    ranges = row.text("allocated_resources")
    if not RANGES.fullmatch(ranges):
        raise row.fault(f"cannot read the processors {ranges!r}; expected ranges, as in 0-3 7")
    job: Record = {
        "job_id": row.text("job_id").removeprefix("'"),
        "workload_name": row.text("workload_name"),
        "final_state": row.text("final_state"),
        "allocated_resources": ranges,
        "requested_number_of_resources": row.value("requested_number_of_resources", units.whole),
        "submission_time": row.value("submission_time", _signed),
        "grace_time": row.value("grace_time", _signed, 0.0),
    }
    job["min_cpus"] = job["max_cpus"] = job["requested_number_of_resources"]
    for name in ("starting_time", "finish_time", "requested_time", "execution_time"):
        job[name] = row.value(name, _signed, math.nan)
    if not job["final_state"] and not ranges and math.isnan(job["starting_time"]):
        job["final_state"] = "REJECTED"
    return job


def row_faults(jobs: list[Record]) -> Iterator[str]:
    """Rows that repeat, or that contradict themselves."""
    for (_, name), rows in Counter((job["workload_name"], job["job_id"]) for job in jobs).items():
        if rows > 1:
            yield f"job {name} has {rows} rows"
    for job in jobs:
        name = f"job {job['job_id']}"
        if job["final_state"] == "REJECTED":
            if job["allocated_resources"]:
                yield f"{name} is rejected, yet has processors {job['allocated_resources']}"
        elif math.isnan(job["finish_time"] - job["starting_time"]):
            yield f"{name} has no start or no finish, yet is not rejected"


def execution_faults(job: Record, seconds: float, attempts: int = 1) -> Iterator[str]:
    if abs(seconds - (stated := job["execution_time"])) > attempts * TOLERANCE:
        claim = f"job {job['job_id']} has an execution time of {stated:.15g} s"
        yield f"{claim}, but runs {seconds:.15g} s"


def overrun_faults(name: str, job: Record, seconds: float) -> Iterator[str]:
    limit = job["requested_time"] + job["grace_time"]
    if job["requested_time"] > 0 and seconds > limit + TOLERANCE:
        yield f"{name} overruns its time limit of {limit:.15g} s: it runs {seconds:.15g} s"


def stay_faults(stay: Stay, job: Record, processors: int) -> Iterator[str]:
    """One attempt, against what its job asked for and the size of the machine."""
    name = stay.name
    seconds = stay.finish - stay.start
    if math.isnan(seconds):  # the audit of its row says so
        return
    if stay.start < (submit := job["submission_time"]) - TOLERANCE:
        yield f"{name} starts at {stay.start:.15g}, before its submission at {submit:.15g}"
    if seconds < -TOLERANCE:
        yield f"{name} finishes at {stay.finish:.15g}, before its start at {stay.start:.15g}"
    given = parse_runs(stay.ranges)
    least = job["min_cpus"]
    most = job["max_cpus"]
    if not least <= len(given) <= most:
        size = f"{least} to {most}" if least < most else least
        yield f"{name} has the wrong size: it asked for {size} processors and got {len(given)}"
    if given and (highest := given.runs()[-1][-1]) >= processors:
        yield f"{name} has processor {highest}, but the machine has only {processors}"

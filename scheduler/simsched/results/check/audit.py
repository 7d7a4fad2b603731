"""Choosing the audit for a result folder or a file."""

from pathlib import Path
from typing import Any

from simsched.common.errors import InputError
from simsched.results.check.findings import Audit
from simsched.results.check.jobs import job_faults, overlaps, read_jobs
from simsched.results.check.mapreduce import audit_mapreduce
from simsched.results.check.tasks import audit_tasks
from simsched.results.folder import read_summary
from simsched.results.ranges import bits_of
from simsched.results.result import load_result


def audit(path: Path) -> Audit:
    if not path.is_dir():
        beside = read_summary(path.parent) if path.name == "jobs.csv" else None
        return _audit_batch(path.parent) if beside else _audit_jobs(path)
    if read_summary(path) is None and (path / "jobs.csv").exists():
        return _audit_jobs(path / "jobs.csv")
    kind = load_result(path, tables=()).kind
    if kind == "batch":
        return _audit_batch(path)
    if kind == "tasks":
        return audit_tasks(load_result(path))
    if kind == "mapreduce":
        return audit_mapreduce(load_result(path))
    raise InputError(f"{path} holds a {kind} result, which has no schedule; give a run's folder")


def _audit_jobs(path: Path, **machine: Any) -> Audit:
    jobs = read_jobs(path)
    stays = [job.stay for job in jobs if not job.rejected]
    return Audit(f"{len(jobs):,} jobs", [*job_faults(jobs, **machine), *overlaps(stays)])


def _audit_batch(folder: Path) -> Audit:
    result = load_result(folder, tables=("hosts",))
    found = _audit_jobs(
        folder / "jobs.csv",
        processors=bits_of(result.hosts["processors"][-1]).bit_length(),
        may_overrun=result.options["overrun"] == "continue",
    )
    expected = f"{result.metrics['jobs'] + result.metrics['warmup_jobs']:,} jobs"
    if found.checked != expected:
        found.faults.append(f"jobs.csv has {found.checked}, but the summary counts {expected}")
    return found

"""Choosing the audit for a result folder or a file."""

from pathlib import Path

from simsched.base.errors import InputError, located
from simsched.check.batch import audit_batch
from simsched.check.energy import energy_faults
from simsched.check.findings import Audit
from simsched.check.jobs import audit_jobs
from simsched.check.mapreduce import audit_mapreduce
from simsched.check.tasks import audit_tasks
from simsched.results.folder import read_summary
from simsched.results.result import read_result
from simsched.results.upgrade import upgraded

_AUDITS = {"batch": audit_batch, "tasks": audit_tasks, "mapreduce": audit_mapreduce}


def audit(path: Path) -> Audit:
    if not path.is_dir():
        beside = read_summary(path.parent) if path.name == "jobs.csv" else None
        return audit(path.parent) if beside else audit_jobs(path)
    if read_summary(path) is None and (path / "jobs.csv").exists():
        return audit_jobs(path / "jobs.csv")
    result = upgraded(read_result(path))
    if result.kind not in _AUDITS:
        raise InputError(
            f"{path} holds a {result.kind} result, which has no schedule; give a run's folder"
        )
    with located(path):
        found = _AUDITS[result.kind](result)
    found.faults.extend(energy_faults(result))
    return found

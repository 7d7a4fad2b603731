"""Choosing the audit for a result folder or a file."""

import math
from pathlib import Path

from simsched.base.errors import InputError
from simsched.base.processors import parse_runs
from simsched.base.tables import as_rows
from simsched.check.energy import energy_faults
from simsched.check.findings import Audit
from simsched.check.holdings import Hosts
from simsched.check.jobs import Stay, job_faults, memory_faults, overlaps, read_jobs
from simsched.check.mapreduce import audit_mapreduce
from simsched.check.requests import request_faults
from simsched.check.tasks import audit_tasks
from simsched.results.folder import read_summary
from simsched.results.result import read_result, rows_in


def audit(path: Path) -> Audit:
    if not path.is_dir():
        beside = read_summary(path.parent) if path.name == "jobs.csv" else None
        return audit(path.parent) if beside else _audit_jobs(path)
    if read_summary(path) is None and (path / "jobs.csv").exists():
        return _audit_jobs(path / "jobs.csv")
    found = _audit_schedule(path, read_result(path, tables=()).kind)
    if {"power", "power_states"} & (read_summary(path) or {})["tables"].keys():
        found.faults += energy_faults(read_result(path))
    return found


def _audit_schedule(folder: Path, kind: str) -> Audit:
    if kind == "batch":
        return _audit_batch(folder)
    if kind == "tasks":
        return audit_tasks(read_result(folder))
    if kind == "mapreduce":
        return audit_mapreduce(read_result(folder))
    raise InputError(f"{folder} holds a {kind} result, which has no schedule; give a run's folder")


def _audit_jobs(path: Path) -> Audit:
    jobs = read_jobs(path)
    stays = [job.stay for job in jobs if not job.rejected]
    return Audit(f"{len(jobs):,} jobs", [*job_faults(jobs), *overlaps(stays)])


def _audit_batch(folder: Path) -> Audit:
    result = read_result(folder, tables=("hosts", "stages", "outages", "dependencies"))
    jobs = read_jobs(folder / "jobs.csv")
    hosts = as_rows(result.hosts)
    processors = max(parse_runs(hosts[-1]["processors"]), default=-1) + 1
    faults = list(job_faults(jobs, processors, may_overrun=result.options["overrun"] == "continue"))
    holders = [(job.stay, job.memory) for job in jobs if not job.rejected]
    for row in rows_in(result, "stages"):
        stay = Stay(
            row["start"], row["end"], f"reservation {row['id']}", row["allocated_resources"]
        )
        holders.append((stay, row["memory"]))
    faults += overlaps([stay for stay, _ in holders])
    if outages := as_rows(result.outages):
        ranges = {host["host"]: host["processors"] for host in hosts}
        down = [
            Stay(o["down"], min(math.inf, o["up"]), f"the outage of {o['host']}", ranges[o["host"]])
            for o in outages
        ]
        ran = [job.stay for job in jobs if not job.rejected]
        faults += [fault for fault in overlaps(ran + down) if "the outage of" in fault]
    if any(host["memory"] >= 0 for host in hosts):
        faults += memory_faults(holders, Hosts(hosts))
    faults += request_faults(folder / "jobs.csv", Hosts(hosts), rows_in(result, "dependencies"))
    if len(jobs) != (expected := result.metrics["jobs"] + result.metrics["warmup_jobs"]):
        faults.append(f"jobs.csv has {len(jobs):,} jobs, but the summary counts {expected:,} jobs")
    return Audit(f"{len(jobs):,} jobs", faults)

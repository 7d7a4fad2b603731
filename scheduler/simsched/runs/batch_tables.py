"""The tables of a batch run."""

from pathlib import Path

import numpy as np

from simsched.common.bounds import INSTANT
from simsched.results.tables import Column, Table, text
from simsched.simulation.batch.plan import Schedule
from simsched.workload.batch.jobs import Trace


def jobs_table(trace: Trace, schedule: Schedule, warmup: float) -> Table:
    """Batsim's 17 columns, then ours."""
    jobs, count = trace.jobs, len(trace.jobs)
    submit = np.array([job.submit for job in jobs], float)
    estimate = np.array([job.estimate for job in jobs], float)
    start, finish = np.array(schedule.start, float), np.array(schedule.finish, float)
    state = text(schedule.state)
    run, flow = _difference(finish, start), _difference(finish, submit)
    return {
        "job_id": text(job.id for job in jobs),
        "workload_name": np.full(count, Path(trace.name).name.split(".")[0], object),
        "profile": text(job.profile.name if job.profile else "" for job in jobs),
        "submission_time": submit,
        "requested_number_of_resources": np.array([job.size for job in jobs]),
        "requested_time": np.where(np.isinf(estimate), -1, estimate),
        "success": (state == "COMPLETED_SUCCESSFULLY").astype(np.int64),
        "final_state": state,
        "starting_time": start,
        "execution_time": run,
        "finish_time": finish,
        "waiting_time": _difference(start, submit),
        "turnaround_time": flow,
        "stretch": flow / np.where(run > 0, run, np.nan),
        "allocated_resources": text(schedule.processors),
        "consumed_energy": np.where(state == "REJECTED", np.nan, -1),
        "metadata": np.full(count, "", object),
        "user": text(job.user for job in jobs),
        "group": text(job.group for job in jobs),
        "warmup": (np.arange(count) < min(count - 1, int(warmup * count + 1e-9))).astype(np.int64),
        "backfilled": _overtook(start).astype(np.int64),
        "predicted_start": np.array(schedule.promised, float),
        "reject_reason": text(schedule.reject_reason),
    }


def _difference(later: Column, earlier: Column) -> Column:
    """Without the last digits, which only show that the two times were rounded."""
    difference = later - earlier
    rounded = np.round(difference, 6)
    return np.where(np.abs(rounded - difference) <= 2 * np.spacing(later), rounded, difference)


def _overtook(start: Column) -> Column:
    """Whether each job started before one that was submitted earlier."""
    overtook: Column = start < np.fmax.accumulate(start) - INSTANT
    return overtook

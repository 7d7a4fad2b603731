"""`simsched batch --reservations`: admitting them before the run, and reporting on them after."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import InputError
from simsched.base.instants import is_before
from simsched.base.notes import note
from simsched.base.tables import Table, from_rows
from simsched.core.batch.availability import Booking
from simsched.core.batch.jobs import BatchPlan, Schedule
from simsched.core.batch.usage import Usage
from simsched.core.batch.windows import ReservedWindows, Window
from simsched.core.reservations.admission import MEGABYTE, Admission, Verdict
from simsched.core.reservations.containers import Containers, StageBooking
from simsched.interface.batch import Job
from simsched.options.batch import BatchOptions
from simsched.platform.machine import Machine
from simsched.runs.reserve import verdicts_table
from simsched.workload.batch.jobs import JobRecord, Trace
from simsched.workload.reservations import read_requests_beside

_A_YEAR = 365 * 86400
_STAGE_COLUMNS = {
    **{"id": "text", "stage": "integer", "containers": "integer", "memory": "number"},
    **{"start": "number", "end": "number", "allocated_resources": "text"},
    **{"finish": "number", "final_state": "text"},
}


@dataclass(frozen=True)
class Reserved:
    verdicts: list[Verdict] = field(default_factory=list)
    booked: list[StageBooking] = field(default_factory=list)

    def stages(self) -> list[tuple[JobRecord, Booking]]:
        """Each booking runs as a job that is killed at the end of its window."""
        stages = []
        for verdict, number, _, booking in self.booked:
            seconds = verdict.request.stages[number].duration / 1000
            name, size = f"{verdict.request.id} stage {number}", len(booking.processors)
            stages.append(
                (
                    JobRecord(name, booking.start, size, seconds, booking.end - booking.start),
                    booking,
                )
            )
        return stages

    def report(self, schedule: Schedule) -> tuple[dict[str, Table], dict[str, Any]]:
        """The tables and the metrics. The stages are the last rows of the schedule."""
        names = ("reservations", "reservations_accepted", "deadlines_met", "reserved_cpu_seconds")
        if not self.verdicts:
            return {}, dict.fromkeys(names)
        first, rows, missed, area = len(schedule.state) - len(self.booked), [], set(), 0.0
        for row, (verdict, number, containers, booking) in enumerate(self.booked, first):
            request, processors = verdict.request, booking.processors
            memory = containers * request.stages[number].capability.memory * MEGABYTE
            window = booking.start, booking.end, str(processors)
            ending = schedule.finish[row], schedule.state[row]
            rows.append((request.id, number, containers, memory, *window, *ending))
            area += len(processors) * (booking.end - booking.start)
            is_late = is_before(booking.end, schedule.finish[row])
            if is_late or schedule.state[row] != "COMPLETED_SUCCESSFULLY":
                missed.add(request.id)
        met = np.array([v.in_force and v.request.id not in missed for v in self.verdicts], np.int64)
        tables = {
            "reservations": verdicts_table(self.verdicts) | {"deadline_met": met},
            "stages": from_rows(_STAGE_COLUMNS, rows),
        }
        values = len(self.verdicts), sum(v.in_force for v in self.verdicts), met.sum(), area
        return tables, dict(zip(names, values, strict=True))


def admit_reservations(
    options: BatchOptions,
    machine: Machine,
    usage: Usage | None,
    resources: Mapping[str, Column],
    trace: Trace,
) -> Reserved:
    if not (options.reservations and usage):
        return Reserved()
    if clash := options.changed("overrun", "dispatch_bytes"):
        raise InputError(
            f"{clash[0]} would let jobs run into reserved windows; drop it or --reservations"
        )
    if machine.size != resources["cores"].sum():
        raise InputError("--reservations: containers hold cores, not hosts; use --unit core")
    admission = Admission(resources, options)
    containers = Containers(machine, usage, resources)
    requests = read_requests_beside(options.reservations, trace.origin)
    verdicts = [admission.submit(request, containers.book) for request in requests]
    if refused := [verdict for verdict in verdicts if verdict.reason]:
        first = f"{refused[0].request.id}: {refused[0].reason}"
        note(f"Reservations refused: {len(refused)}. The first is {first}.")
    if booked := containers.booked:
        after = booked[0].booking.start - trace.jobs[-1].submit
        before = trace.jobs[0].submit - booked[-1].booking.end
        if max(before, after) > _A_YEAR:
            note("The reservations lie far from the jobs. Are they on the trace's clock?")
        trace.origin = min(trace.origin, booked[0].booking.start)
    return Reserved(verdicts, booked)


def reserved_windows(plan: BatchPlan, resources: Mapping[str, Column]) -> ReservedWindows:
    machine = plan.machine
    with_finite_memory = machine.on_hosts(np.flatnonzero(np.isfinite(resources["memory"])))
    windows = []
    for _, booking in plan.stages:
        hosts = machine.whole_hosts(booking.processors)
        windows.append(Window(booking.start, booking.processors, hosts & with_finite_memory))
    slowdown = _worst_slowdown(plan)

    def longest_run(job: Job) -> float:
        record = plan.jobs[job.index]
        if record.limit == math.inf and record.estimate < math.inf:
            return record.run_time * slowdown
        return record.limit + record.grace

    return ReservedWindows(windows, longest_run)


def _worst_slowdown(plan: BatchPlan) -> float:
    """The most that any host and any placement can multiply a run time by."""
    least_speed = min(host.least_speed / host.slowdown for host in plan.machine.hosts)
    if not least_speed:
        return math.inf
    penalty = plan.penalty.worst() if plan.penalty else 1
    return plan.reference_speed / least_speed * penalty

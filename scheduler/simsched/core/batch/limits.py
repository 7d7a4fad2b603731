"""The one kind of limit on what running jobs hold together. Queues and caps are lists of these."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from simsched.base.processors import ProcessorSet, from_flags
from simsched.base.tables import Column, Ints
from simsched.core.batch.loads import Demand, Load
from simsched.interface.batch import Job
from simsched.platform.limits import Limits
from simsched.platform.machine import Machine

# What a limit can count. Where limits on several are reached, the first here gives the reason.
MEASURES: dict[str, Callable[[Job], int]] = {
    "running": lambda job: 1,
    "cpus": lambda job: job.size,
    "memory": lambda job: round(job.memory),
}


class Limit(NamedTuple):
    jobs: Mapping[str, str]  # the fields that a job must have; `queue` is the one that it runs in
    hosts: ProcessorSet | None  # only a job's share on these counts; with None, all of it does
    measure: str
    ceiling: float
    reason: str  # what a user reads when it makes a job wait


def limits_of(stated: Limits, machine: Machine, groups: Iterable[str]) -> list[Limit]:
    """Of the queues and partitions, and of the caps on these groups."""
    limits = []
    for name, queue in stated.queues.items():
        ceilings = {
            "running": queue.max_running,
            "cpus": queue.max_cpus,
            "memory": queue.max_memory,
        }
        for measure, ceiling in ceilings.items():
            limits.append(Limit({"queue": name}, None, measure, ceiling, f"queue {measure}"))
    for group in groups:
        for cap in stated.caps_on(group):
            hosts = from_flags(cap.hosts[machine.host_of])
            limits.append(Limit({"group": group}, hosts, "cpus", cap.cpus, "group cpus"))
            limits.append(Limit({"group": group}, hosts, "memory", cap.memory, "group memory"))
    return [limit for limit in limits if limit.ceiling < math.inf]


class Allowances:
    """The limits on some jobs in one queue. Each has a counter of what running jobs use of it."""

    def __init__(self, limits: list[Limit], counters: Ints) -> None:
        self._limits = limits
        self._counters = counters
        self._has_hosts = any(limit.hosts is not None for limit in limits)

    def reached(self, job: Job, eligible: ProcessorSet, load: Load) -> str:
        """The reason of the limit that keeps the job from all these processors, or nothing.

        Limits on particular hosts come before the others.
        """
        if self._has_hosts and eligible.count >= job.size:
            measures = []
            for measure in MEASURES:
                measures.append(measure)
                own = [n for n in self._limits if n.measure == measure and n.hosts is not None]
                if own and len(self.within(job, eligible, load, measures)) < job.size:
                    return own[0].reason
        for limit, used in self._with_their_use(load):
            if limit.hosts is None and used + MEASURES[limit.measure](job) > limit.ceiling:
                return limit.reason
        return ""

    def within(
        self, job: Job, free: ProcessorSet, load: Load, measures: Collection[str] = MEASURES
    ) -> ProcessorSet:
        """The free processors, less those that the limits on particular hosts deny the job."""
        if not self._has_hosts:
            return free
        for limit, used in self._with_their_use(load):
            amount = MEASURES[limit.measure](job)
            if limit.hosts is not None and amount and limit.measure in measures:
                room = int(limit.ceiling - used) * job.size // amount
                if room < job.size:
                    free = (free - limit.hosts) | (free & limit.hosts).lowest(room)
        return free

    def left_to_others(self, job: Job, eligible: ProcessorSet) -> tuple[Ints, Column]:
        """The counters that all of the job counts against, and the most that others may use."""
        whole = [limit.hosts is None or eligible <= limit.hosts for limit in self._limits]
        tops = np.array([limit.ceiling - MEASURES[limit.measure](job) for limit in self._limits])
        return self._counters[whole], tops[whole]

    def demand(self, job: Job, processors: ProcessorSet) -> Demand:
        amounts = []
        for limit in self._limits:
            counted = job.size if limit.hosts is None else len(processors & limit.hosts)
            amounts.append(counted * MEASURES[limit.measure](job) // job.size)
        return Demand(self._counters, np.array(amounts, np.int64))

    def _with_their_use(self, load: Load) -> Iterator[tuple[Limit, int]]:
        used = load[self._counters].tolist() if self._limits else []
        return zip(self._limits, used, strict=True)


class LimitTable:
    """Finds the limits on a job. Jobs under the same limits get the same object."""

    def __init__(self, limits: Sequence[Limit], counters: Ints) -> None:
        self._limits = limits
        self._counters = counters
        self._rows_by_jobs: defaultdict[object, list[int]] = defaultdict(list)
        for row, limit in enumerate(limits):
            self._rows_by_jobs[tuple(limit.jobs.items())].append(row)
        self._selectors = {tuple(limit.jobs) for limit in limits}
        self._fields_of = attrgetter("queue", *sorted(set().union(*self._selectors)))
        self._by_fields: dict[object, Allowances] = {}
        self._by_rows: dict[tuple[int, ...], Allowances] = {}

    def on(self, job: Job, queue: str) -> Allowances:
        key = queue, self._fields_of(job)
        if key not in self._by_fields:
            rows = self._rows_for(job, queue)
            found = Allowances([self._limits[row] for row in rows], self._counters[rows])
            self._by_fields[key] = self._by_rows.setdefault(tuple(rows), found)
        return self._by_fields[key]

    def _rows_for(self, job: Job, queue: str) -> list[int]:
        rows = []
        for fields in self._selectors:
            values = [queue if field == "queue" else getattr(job, field) for field in fields]
            rows += self._rows_by_jobs.get(tuple(zip(fields, values, strict=True)), [])
        return sorted(rows)

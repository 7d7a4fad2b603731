"""A batch job's story."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from simsched.base.instants import INSTANT, at_or_before, is_before
from simsched.base.processors import ProcessorSet, parse_runs
from simsched.base.tables import Column, Record, row_of, rows_by
from simsched.base.units import rounded
from simsched.explain.words import PowerStory, at, energy_used, lasting, some, unknown
from simsched.results.ranges import firsts_of, hosts_with
from simsched.results.result import ResultData
from simsched.results.upgrade import upgraded

_ENDINGS = {
    "done": "finished",
    "failed": "ended with an exit code other than 0",
    "timed_out": "was killed at its time limit",
    "lost": "was killed when a host failed",
    "cancelled": "ended as {recorded_state}, as in the log,",
}
_SETS_KEPT = 20_000  # on a wide machine, each takes kilobytes
_NAMES_ITS_JOB = {"attempts": "job_id", "dependencies": "child", "priorities": "job_id"}


def overtaking_is_backfilling(result: ResultData) -> bool:
    """In any other order than that of arrival, a job can also pass an earlier one by its rank."""
    return bool(result.options["order"] == "fcfs")


class JobStories:
    """A story looks only at the jobs near its own in time, so that a report can tell them all."""

    def __init__(self, result: ResultData) -> None:
        self.effort = 0  # the rows that the stories so far have looked at
        self._result = result = upgraded(result)
        self._power = PowerStory(result)
        self._jobs = jobs = result.jobs
        self._ids = jobs["job_id"]
        self._finish = jobs["finish_time"]
        self._joined = jobs["eligible_time"]
        self._allocated = jobs["starting_time"] - jobs["boot_wait"]
        self._last_finish_so_far = np.fmax.accumulate(np.nan_to_num(self._finish, nan=-math.inf))
        self._firsts = firsts_of(result.hosts)
        ranges = jobs["allocated_resources"]
        self._processors = lru_cache(_SETS_KEPT)(lambda row: parse_runs(ranges.item(row)))
        self._rows_in: dict[str, dict[str, list[int]]] = {
            table: rows_by(result.tables[table][column])
            for table, column in _NAMES_ITS_JOB.items()
            if table in result.tables
        }

    def named(self, name: str) -> Iterator[str]:
        found = np.flatnonzero(self._ids == name)
        if not len(found):
            raise unknown("job", name, self._ids)
        return self.of_row(int(found[0]))

    def of_row(self, row: int) -> Iterator[str]:
        job = row_of(self._jobs, row)
        name = job["job_id"]
        submit = job["submission_time"]
        size = job["requested_number_of_resources"]
        limit = job["requested_time"]
        length = lasting(limit) if limit >= 0 else "no set time"
        asked = f"{size} processor{'s' if size > 1 else ''} for {length}"
        yield f"Job {name} was submitted at {at(submit)}, asking for {asked}."
        if job["final_state"] == "REJECTED":
            yield f"It was rejected: {job['reject_reason']}."
            return

        if job["predicted_run_time"] < (limit if limit >= 0 else math.inf):
            yield f"It was predicted to run for {lasting(job['predicted_run_time'])}."
        yield from self._hold(job)
        yield from _promise(job)
        attempts = self._own_rows("attempts", name)
        for run in (attempt for attempt in attempts if attempt["ending"] == "lost"):
            yield f"Its run from {at(run['start'])} was lost at {at(run['finish'])}: a host failed."
        yield from self._wait(row, job)
        queue = f" in queue {job['queue']}" if job["queue"] else ""
        last = attempts[-1]
        place = f"processors {last['allocated_resources']}{queue}"
        yield f"It started at {at(last['start'])}, on {place}."
        yield from map(_priority, self._own_rows("priorities", name))
        ending = _ENDINGS[last["ending"]].format(recorded_state=job["recorded_state"] or "killed")
        yield f"It {ending} at {at(last['finish'])}, after {lasting(job['execution_time'])}."
        if limit >= 0 and is_before(limit, job["execution_time"]):
            cause = "as in the log" if job["grace_time"] else "which was extended"
            yield f"That is past its time limit, {cause}."
        if not math.isnan(recorded := job["recorded_start"]):
            yield f"In the log, it waited {lasting(recorded - submit)}."
        yield from energy_used(job)
        if flagged := self._flagged_hosts(self._processors(row)):
            yield f"It ran on {some('host', flagged)}, flagged as slow."

    def _own_rows(self, table: str, name: str) -> list[Record]:
        rows = self._rows_in.get(table, {}).get(name, ())
        return [row_of(self._result.tables[table], row) for row in rows]

    def _hold(self, job: Record) -> Iterator[str]:
        if not is_before(job["submission_time"], job["eligible_time"]):
            return
        causes = []
        if parents := [row["parent"] for row in self._own_rows("dependencies", job["job_id"])]:
            causes.append(f"it comes after {some('job', parents)}")
        if job["throttle"]:
            causes.append(f"at most {job['throttle']} members of its array run at once")
        why = " and ".join(causes) or "the workload says so"
        yield f"It was not eligible until {at(job['eligible_time'])}: {why}."

    def _wait(self, row: int, job: Record) -> Iterator[str]:
        submit = job["submission_time"]
        allocated = self._allocated.item(row)
        first = min(row, int(self._last_finish_so_far.searchsorted(submit)))
        stop = int(self._jobs["submission_time"].searchsorted(allocated + INSTANT, "right"))
        self.effort += stop - first
        waited = is_before(submit, job["starting_time"])
        yield f"It waited {lasting(job['waiting_time'])}." if waited else "It did not wait."
        if queued := is_before(submit, allocated):
            yield from self._in_the_way(row, submit, slice(first, stop))
        boot_wait = job["boot_wait"]
        yield from self._power.waits(self._processors(row), allocated, boot_wait, had_waited=queued)
        if len(passed := self._waiting_at(allocated, slice(first, row))):
            how = "was backfilled," if overtaking_is_backfilling(self._result) else "went"
            yield f"It {how} ahead of {some('job', passed)}."

    def _waiting_at(self, time: float, rows: slice) -> Column:
        """The ids of those that were in the queue. One that is not yet eligible is not."""
        waiting = at_or_before(self._joined[rows], time) & is_before(time, self._allocated[rows])
        ids: Column = self._ids[rows][waiting]
        return ids

    def _in_the_way(self, row: int, submit: float, near: slice) -> Iterator[str]:
        """`near` has every job that was there while this one waited."""
        allocated = self._allocated.item(row)
        began = self._allocated[near]
        had_not_ended = is_before(submit, self._finish[near])
        total = self._firsts.item(-1)
        sizes = self._jobs["requested_number_of_resources"][near]
        free = total - sizes[at_or_before(began, submit) & had_not_ended].sum()
        yield f"When it came, {free} of the {total} processors were free."
        if len(ahead := self._waiting_at(submit, slice(near.start, row))):
            yield f"Waiting already: {some('job', ahead)}."

        went_first = is_before(began, allocated)
        own = self._processors(row)
        meanwhile = near.start + np.flatnonzero(went_first & had_not_ended)
        last_first = meanwhile[np.argsort(-self._finish[meanwhile], kind="stable")].tolist()
        if holders := [
            other for other in last_first if not own.isdisjoint(self._processors(other))
        ]:
            yield f"In the way, on the processors that it got: {some('job', self._ids[holders])}."
            last = self._ids[holders[0]]
            end = self._finish.item(holders[0])
            yield f"The last of them to end was job {last}, at {at(end)}."
        else:
            yield f"Its processors were idle, but {self._other_causes()} held it back."
        if len(overtakers := self._ids[row : near.stop][went_first[row - near.start :]]):
            yield f"It was overtaken by {some('job', overtakers)}."
            order = self._result.options["order"]
            if order and not overtaking_is_backfilling(self._result):
                yield f"The queue's order was {order}, which can rank a later job ahead of it."

    def _other_causes(self) -> str:
        causes = ["a booking", "a limit"]
        if "power_states" in self._result.tables:
            causes.append("a shutdown")
        if len(self._result.outages["host"]):
            causes.append("an outage")
        return f"{', '.join(causes)} or the queue's order"

    def _flagged_hosts(self, processors: ProcessorSet) -> list[str]:
        if not len(flagged := self._result.stragglers["host"]):
            return []
        own = set(self._result.hosts["host"][hosts_with(processors, self._firsts)])
        return [host for host in flagged if host in own]


def _priority(parts: Record) -> str:
    named = ((key.replace("_", " "), value) for key, value in parts.items() if key != "job_id")
    figures = {key: value if isinstance(value, str) else rounded(value) for key, value in named}
    whole = f" was {figures.pop('priority')}" if "priority" in figures else ""
    return f"Its priority then{whole}: {', '.join(f'{key} {n}' for key, n in figures.items())}."


def _promise(job: Record) -> Iterator[str]:
    promised = job["predicted_start"]
    start = job["starting_time"]
    if math.isnan(promised) or at_or_before(max(promised, start), job["submission_time"]):
        return
    why = f", held back by: {job['wait_reason']}" if job["wait_reason"] else ""
    yield f"It was booked for {at(promised)}{why}."
    if is_before(start, promised):
        yield f"It moved up by {lasting(promised - start)}, as other jobs ended early."
    elif is_before(promised, start):
        yield f"It slipped by {lasting(start - promised)}, as the plan was disrupted."

"""Slurm's two passes: a main one at every event, and one that backfills at fixed intervals."""

import math
from collections.abc import Iterator

from simsched import AvailabilityProfile, Events, Job, Start, View, WakeAt, at_or_before


class Slurm:
    follows_slurm = True  # so the queue is in the order of slurm.conf's priorities

    def __init__(self) -> None:
        self.last_pass = -math.inf
        # The jobs of the last backfill pass, unless things have changed since.
        self.tested: list[Job] | None = None
        self.wakes: set[float] = set()  # those asked for

    def decide(self, view: View, events: Events) -> Iterator[Start | WakeAt]:
        due = {time for time in self.wakes if at_or_before(time, view.now)}
        self.wakes -= due
        if events.arrived or events.ended or events.disrupted or not due:
            self.tested = None
            if not events.only_corrected:
                yield from self.main_pass(view)
        interval = view.slurm.bf_interval if view.slurm.backfills else math.inf
        if interval == math.inf or view.smallest_size > len(view.free):
            return
        is_late = any(not at_or_before(view.now, time) for time in due)  # as under --round
        if at_or_before(time := self.next_time(view, interval, view.now), view.now) or is_late:
            self.last_pass = view.now if is_late else time
            yield from self.backfill_pass(view)
        if (time := self.next_useful_pass(view)) < math.inf and time not in self.wakes:
            self.wakes.add(time)
            yield WakeAt(time)

    def main_pass(self, view: View) -> Iterator[Start]:
        """A job that does not fit closes its partition's hosts to the jobs behind it."""
        still_open = view.free
        if view.smallest_size > len(still_open):
            return
        for job in view.in_order():
            if processors := view.place(job, still_open):
                still_open -= processors
                yield Start(job, processors)
            else:
                still_open -= view.usable(job)
            if view.smallest_size > len(still_open):
                return

    def backfill_pass(self, view: View) -> Iterator[Start]:
        """Each job starts if it can without touching a booking, and otherwise books its start."""
        jobs = view.in_order()[: view.slurm.bf_max_job_test]
        free = len(view.free)
        while jobs and jobs[-1].size > free:  # it cannot start, and its booking holds nobody back
            jobs.pop()
        if jobs == self.tested:
            return
        self.tested = jobs
        profile = view.new_profile()
        hopeful = list(jobs)
        for place, job in enumerate(jobs):
            # Bookings only take room, so a job that has too little now will not start in this pass.
            while hopeful and not might_start(hopeful[-1], profile):
                hopeful.pop()
            if place >= len(hopeful):
                return
            if booking := profile.earliest(job, before=view.now + view.slurm.bf_window + 1e-6):
                profile.book(job, booking)
                if at_or_before(booking.start, view.now):
                    self.tested = None
                    yield Start(job, booking.processors, booking.queue)

    def next_useful_pass(self, view: View) -> float:
        """Until a job comes or goes, only a new order or an overdue job can change the outcome."""
        if view.smallest_size > len(view.free):
            return math.inf
        first = next(view.by_estimated_end(), None)
        if first and at_or_before(first.start + first.job.limit, view.now):
            self.tested = None
        interval = view.slurm.bf_interval
        since = view.now
        if self.tested is not None:
            since = self.next_time(view, view.order_period or interval, view.now)
        return self.next_time(view, interval, since)

    def next_time(self, view: View, period: float, since: float) -> float:
        """The first of a period's times from `since` on that comes after the last backfill pass."""
        if period == math.inf or since == math.inf:
            return math.inf
        since = max(since - 1e-6, self.last_pass + 1e-3)
        return view.first_submit + math.ceil((since - view.first_submit) / period) * period


def might_start(job: Job, profile: AvailabilityProfile) -> bool:
    """Whether enough processors, in number, stay free for as long as the job would run."""
    return bool(at_or_before(profile.now + job.estimate, profile.first_shortage(job.size)))

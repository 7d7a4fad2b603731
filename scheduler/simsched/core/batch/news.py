"""What the policy has yet to hear, and when it is told."""

from bisect import insort
from operator import attrgetter

from simsched.base.instants import same_instant, whole_periods
from simsched.core.batch.jobs import JobAttempt
from simsched.core.timers import Alarm, Timers
from simsched.interface.batch import Events, Job, Running

_RANK = attrgetter("rank")


class News:
    """It gathers what happens, and it alone works out the flags of `Events`."""

    def __init__(self) -> None:
        self.arrived: list[Job] = []
        self.ended: list[JobAttempt] = []  # in the order in which they started
        self._lost: list[Running] = []
        self._needs_a_pass = False
        self._plans_are_stale = False
        self._policy_stopped_a_job = False

    def is_worth_telling(self) -> bool:
        return self._needs_a_pass or self._plans_are_stale

    def wake_policy(self) -> None:
        self._needs_a_pass = True

    def job_ended(self, attempt: JobAttempt) -> None:
        insort(self.ended, attempt, key=_RANK)

    def job_lost(self, running: Running) -> None:
        self._lost.append(running)

    def plans_went_stale(self) -> None:
        """An estimate has changed, or hosts have begun to shut down. That makes no new room."""
        self._plans_are_stale = True

    def job_stopped(self) -> None:
        """The policy knows of this, so it waits for its next call."""
        self._policy_stopped_a_job = True

    def room_changed(self) -> None:
        """Hosts have come or gone, or a job has overrun its limit."""
        self._needs_a_pass = True
        self._plans_are_stale = True

    def events(self, arrived: list[Job], ended: list[Running]) -> Events:
        """For all the news, or for a part. The first part has the jobs that were lost."""
        lost = self._lost
        self._lost = []
        return Events(
            arrived=arrived,
            ended=ended,
            lost=lost,
            disrupted=self._plans_are_stale or self._policy_stopped_a_job,
            only_corrected=not self._needs_a_pass,
        )


class Rounds:
    """Under `--round`, it keeps what happens until the next round."""

    def __init__(self, length: float, origin: float, timers: Timers) -> None:
        self._length = length
        self._origin = origin
        self._alarm = Alarm(timers)
        self._last = -1
        self._kept: list[Events] = []

    def keep(self, events: Events) -> None:
        self._kept.append(events)

    def take_due(self, now: float) -> Events | None:
        """All that has happened since the last round, if it is time for another."""
        number = whole_periods(now - self._origin, self._length)
        if number <= self._last or not same_instant(now, self._origin + number * self._length):
            return None
        self._last = number
        kept = self._kept
        self._kept = []
        return Events(
            arrived=[job for events in kept for job in events.arrived],
            ended=[running for events in kept for running in events.ended],
            lost=[running for events in kept for running in events.lost],
            disrupted=any(events.disrupted for events in kept),
        )

    def await_the_next(self, now: float) -> None:
        number = whole_periods(now - self._origin, self._length) + 1
        self._alarm.set(self._origin + number * self._length)

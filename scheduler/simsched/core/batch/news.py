"""What the policy has yet to hear."""

from bisect import insort
from operator import attrgetter

from simsched.core.batch.jobs import JobAttempt
from simsched.interface.batch import Events, Job, Running

_RANK = attrgetter("rank")


class News:
    """It gathers what happens, and it alone works out the flags of `Events`."""

    __slots__ = ("_lost", "_needs_a_pass", "_plans_are_stale", "arrived", "ended")

    def __init__(self) -> None:
        self.arrived: list[Job] = []
        self.ended: list[JobAttempt] = []  # in the order in which they started
        self._lost: list[Running] = []
        self._needs_a_pass = False
        self._plans_are_stale = False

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
            disrupted=self._plans_are_stale,
            only_corrected=not self._needs_a_pass,
        )

"""What a speculation rule sees of one phase."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simsched.base.tables import Column, read_only
from simsched.core.phases import Phase, PhaseAttempt


class PhaseWatch:
    """What the views of a run's phases share. The speculator sets its time."""

    def __init__(self, phases: Sequence[Phase[Any]], speeds: Column) -> None:
        """`phases` are in the order in which they run."""
        self.now = 0.0
        self.phases = phases
        self.speeds = speeds
        self._tasks: dict[str, dict[int, RunningTask]] = {phase.name: {} for phase in phases}

    def task(self, phase: Phase[Any], number: int) -> "RunningTask":
        """The same object for as long as the task has an attempt under way."""
        tasks = self._tasks[phase.name]
        if number not in tasks or tasks[number]._attempts is not phase.live[number]:
            tasks[number] = RunningTask(self, phase.ids[number], number, phase.live[number])
        return tasks[number]


class RunningTask:
    """A task that is assigned and not finished. Its figures are those of its oldest attempt."""

    __slots__ = ("_attempts", "_id", "_number", "_watch")

    def __init__(
        self, watch: PhaseWatch, name: str, number: int, attempts: list[PhaseAttempt]
    ) -> None:
        self._watch = watch
        self._id = name
        self._number = number
        self._attempts = attempts

    @property
    def id(self) -> str:
        return self._id

    @property
    def number(self) -> int:
        return self._number

    @property
    def worker(self) -> int:
        return self._attempts[0].worker

    @property
    def running_time(self) -> float:
        return self._watch.now - self._attempts[0].assigned

    @property
    def progress(self) -> float:
        return self._attempts[0].progress()

    @property
    def flops_done(self) -> float:
        return self._attempts[0].flops_done()

    @property
    def has_backup(self) -> bool:
        return len(self._attempts) > 1

    def __repr__(self) -> str:
        return f"<RunningTask {self._id}>"


class PhaseView:
    __slots__ = ("_durations", "_phase", "_sorted_at", "_watch")

    def __init__(self, watch: PhaseWatch, phase: Phase[Any]) -> None:
        self._watch = watch
        self._phase = phase
        self._durations: Column = np.zeros(0)
        self._sorted_at = -1

    @property
    def now(self) -> float:
        return self._watch.now

    @property
    def phase(self) -> str:
        return self._phase.name

    @property
    def job(self) -> str:
        """The id of its job, in a list of MapReduce jobs. Otherwise it is empty."""
        return self._phase.job

    @property
    def waiting(self) -> int:
        """The tasks that are neither running nor done."""
        return len(self._phase.ids) - self._phase.done - len(self._phase.live)

    @property
    def size(self) -> int:
        return len(self._phase.ids)

    @property
    def slots(self) -> int:
        return self._phase.slots

    @property
    def speeds(self) -> Column:
        """The nominal speed of each worker."""
        return self._watch.speeds

    @property
    def running(self) -> Sequence[RunningTask]:
        """From the lowest number up."""
        return [self._watch.task(self._phase, number) for number in sorted(self._phase.live)]

    def running_on(self, worker: int) -> Sequence[RunningTask]:
        """The tasks, of every phase, whose oldest attempt is on this worker."""
        return [
            self._watch.task(phase, attempt.task)
            for phase in self._watch.phases
            for attempt in phase.on_worker[worker]
            if attempt is phase.live[attempt.task][0]
        ]

    @property
    def durations(self) -> Column:
        """Of the finished tasks, from the shortest up."""
        if self._sorted_at != self._phase.completions:
            self._sorted_at = self._phase.completions
            self._durations = read_only(np.sort(list(self._phase.durations.values())))
        return self._durations

    @property
    def inputs_ready(self) -> bool:
        """False for reduces until every map is done."""
        first = self._watch.phases[0]
        return first is self._phase or len(first.durations) == len(first.ids)

    @property
    def worker_progress(self) -> Column:
        """For each worker, the tasks that it has done plus the progress of those that it runs."""
        progress = np.zeros(len(self.speeds))
        for phase in self._watch.phases:
            progress[list(phase.done_by)] += list(phase.done_by.values())
            for attempt in phase.live_attempts():
                progress[attempt.worker] += attempt.progress()
        return progress

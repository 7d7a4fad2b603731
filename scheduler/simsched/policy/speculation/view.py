"""What a speculation rule sees of one phase."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from simsched.common.columns import Column, read_only


class Watched(Protocol):
    """An attempt that is under way."""

    @property
    def worker(self) -> int: ...

    @property
    def assigned(self) -> float: ...

    def progress(self) -> float: ...

    def flops_done(self) -> float: ...


@dataclass
class Phase:
    name: str
    size: int
    slots: int
    now: float = 0.0
    tasks: dict[int, "RunningTask"] = field(default_factory=dict)
    durations: dict[int, float] = field(default_factory=dict)  # of the finished tasks
    sorted_durations: Column | None = None


class RunningTask:
    """A task that is assigned and not finished. Its figures are those of its oldest attempt."""

    __slots__ = ("_attempts", "_id", "_number", "_phase")

    def __init__(self, phase: Phase, number: int, name: str) -> None:
        self._phase, self._number, self._id = phase, number, name
        self._attempts: list[Watched] = []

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
        return self._phase.now - self._attempts[0].assigned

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


def attempts_of(task: RunningTask) -> list[Watched]:
    return task._attempts


class PhaseView:
    __slots__ = ("_earlier", "_phase", "_worker_progress")

    def __init__(
        self, phase: Phase, earlier: Phase | None, worker_progress: Callable[[], Column]
    ) -> None:
        self._phase, self._earlier, self._worker_progress = phase, earlier, worker_progress

    @property
    def now(self) -> float:
        return self._phase.now

    @property
    def phase(self) -> str:
        return self._phase.name

    @property
    def size(self) -> int:
        return self._phase.size

    @property
    def slots(self) -> int:
        return self._phase.slots

    @property
    def running(self) -> Sequence[RunningTask]:
        """From the lowest number up."""
        tasks = self._phase.tasks
        return [tasks[number] for number in sorted(tasks)]

    @property
    def durations(self) -> Column:
        """Of the finished tasks, from the shortest up."""
        phase = self._phase
        if phase.sorted_durations is None:
            phase.sorted_durations = read_only(np.sort(list(phase.durations.values())))
        return phase.sorted_durations

    @property
    def inputs_ready(self) -> bool:
        """False for reduces until every map is done."""
        return self._earlier is None or len(self._earlier.durations) == self._earlier.size

    @property
    def worker_progress(self) -> Column:
        """For each worker, the tasks that it has done plus the progress of those that it runs."""
        return self._worker_progress()

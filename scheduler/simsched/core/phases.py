"""The record of tasks and their attempts, which runs of tasks and MapReduce jobs share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import msgspec

from simsched.base.states import State


class Attempt(msgspec.Struct, eq=False, gc=False):
    """One try at a task, on one worker."""

    task: int
    worker: int
    assigned: float
    flops: float
    number: int = 0  # among its task's attempts, from 1
    is_backup: bool = False
    state: State = State.STARTING
    start: float = math.nan
    finish: float = math.nan
    ending: str = ""  # done, cancelled, killed or failed
    bytes_fetched: float = 0.0

    def progress(self) -> float:
        """From 0 to 1."""
        raise NotImplementedError

    def flops_done(self) -> float:
        """By one core."""
        raise NotImplementedError


A = TypeVar("A", bound=Attempt)


class Phase(Generic[A]):
    """The maps of a job, or its reduces, or all the tasks of a graph. Tasks are numbered from 0."""

    def __init__(self, name: str, ids: Sequence[str], slots: int, job: str = "") -> None:
        self.name, self.ids, self.slots, self.job = name, ids, slots, job
        self.states = [State.HELD] * len(ids)
        self.attempts: list[list[A]] = [[] for _ in ids]
        self.live: dict[int, list[A]] = {}  # the attempts that have not ended, the oldest first
        self.on_worker: defaultdict[int, dict[A, None]] = defaultdict(dict)  # the same attempts
        self.under_way = 0  # their number
        self.done = 0
        self.completions = 0  # the same, but counting a task each time that it is done
        self.done_by: Counter[int] = Counter()  # by worker
        self.durations: dict[int, float] = {}  # of each task's last attempt to be done

    def next_number(self, task: int) -> int:
        return len(self.attempts[task]) + 1

    def live_attempts(self) -> Iterator[A]:
        return (attempt for attempts in self.live.values() for attempt in attempts)

    def assign(self, attempt: A) -> None:
        task = attempt.task
        attempt.number, attempt.is_backup = self.next_number(task), task in self.live
        self.attempts[task].append(attempt)
        self.live.setdefault(task, []).append(attempt)
        self.on_worker[attempt.worker][attempt] = None
        self.under_way += 1
        if not attempt.is_backup:
            self.states[task] = State.STARTING

    def start(self, attempt: A, now: float) -> None:
        attempt.start = now
        attempt.state = self.states[attempt.task] = State.RUNNING

    def complete(self, attempt: A, now: float) -> list[A]:
        """The attempt has done its task. Returns its rivals, which the caller must cancel."""
        self.states[attempt.task] = State.ENDED
        self.durations[attempt.task] = now - attempt.assigned
        self.done += 1
        self.completions += 1
        self.done_by[attempt.worker] += 1
        self.end(attempt, "done")
        return list(self.live.get(attempt.task, ()))

    def end(self, attempt: A, ending: str) -> bool:
        """True if this leaves its task undone and with no attempt, so that it waits again."""
        task = attempt.task
        attempt.state, attempt.ending = State.ENDED, ending
        del self.on_worker[attempt.worker][attempt]
        self.under_way -= 1
        self.live[task].remove(attempt)
        if not self.live[task]:
            del self.live[task]
            if self.states[task] is not State.ENDED:
                self.states[task] = State.WAITING
        return self.states[task] is State.WAITING

    def reopen(self, task: int) -> None:
        """The task was done, but its output is lost."""
        self.states[task] = State.WAITING
        self.done -= 1

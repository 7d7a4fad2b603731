"""What keeps a job out of the queue: its eligible time, its parents, and its array's throttle."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from simsched.core.batch.jobs import BatchPlan
from simsched.core.batch.runner import LiveJob
from simsched.core.simulation import StateMachine


class Holds:
    def __init__(
        self,
        state: StateMachine[Any],
        plan: BatchPlan,
        release: Callable[[LiveJob], None],
        reject: Callable[[LiveJob, str], None],
    ) -> None:
        self._state = state
        self._release, self._reject = release, reject
        parents, of_child = plan.dependencies.parents, plan.dependencies.of_child
        self._part_of = defaultdict(list)  # for each job, the parents that it belongs to
        for number, parent in enumerate(parents):
            for job in parent.jobs:
                self._part_of[job].append(number)
        self._children = defaultdict(list)
        for child, numbers in of_child.items():
            for number in numbers:
                self._children[number].append(child)
        self._jobs_left = [len(parent.jobs) for parent in parents]
        self._missing = {child: len(numbers) for child, numbers in of_child.items()}
        self._last_parents_end: dict[int, float] = {}
        self._rejected_parent: dict[int, str] = {}  # the id of one
        self._held: dict[int, LiveJob] = {}  # by their parents
        self._let_through: set[int] = set()  # members of throttled arrays, until they leave
        self._members_out: Counter[str] = Counter()
        self._throttled: defaultdict[str, deque[LiveJob]] = defaultdict(deque)

    def admit(self, live: LiveJob) -> None:
        """The job has been submitted."""
        index = live.job.index
        if index in self._rejected_parent:
            self._reject(live, f"its parent, job {self._rejected_parent[index]}, was rejected")
        elif self._missing.get(index):
            self._held[index] = live
        else:
            self._await_its_time(live)

    def on_leaving(self, live: LiveJob, *, was_rejected: bool) -> None:
        index, array = live.job.index, live.record.array
        if index in self._let_through:
            self._let_through.remove(index)
            self._members_out[array] -= 1
            if self._throttled[array]:
                self._soon(partial(self._pass_the_throttle, self._throttled[array].popleft()))
        for parent in self._part_of.pop(index, ()):
            self._jobs_left[parent] -= 1
            if was_rejected or not self._jobs_left[parent]:
                self._on_parents_end(parent, live.job.id if was_rejected else None)

    def _on_parents_end(self, parent: int, rejected_job: str | None) -> None:
        for child in self._children.pop(parent, ()):
            self._missing[child] -= 1
            self._last_parents_end[child] = self._state.now
            if rejected_job is not None:
                self._rejected_parent.setdefault(child, rejected_job)
            if child in self._held and (rejected_job is not None or not self._missing[child]):
                self._soon(partial(self.admit, self._held.pop(child)))

    def _soon(self, action: Callable[[], None]) -> None:
        """In this instant, but not inside this call: a long chain of jobs would nest too deep."""
        self._state.timers.set(self._state.now, action)

    def _await_its_time(self, live: LiveJob) -> None:
        record, time = live.record, live.record.eligible
        if (end := self._last_parents_end.get(live.job.index)) is not None:
            time = max(time, end + record.think_time)
        if time > max(record.submit, self._state.now):
            self._state.timers.set(time, partial(self._pass_the_throttle, live))
        else:
            self._pass_the_throttle(live)

    def _pass_the_throttle(self, live: LiveJob) -> None:
        array, throttle = live.record.array, live.record.throttle
        if throttle and self._members_out[array] >= throttle:
            self._throttled[array].append(live)
            return
        if throttle:
            self._let_through.add(live.job.index)
            self._members_out[array] += 1
        self._release(live)

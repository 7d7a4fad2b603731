"""What keeps a job out of the queue: its parents, its eligible time, and its array's throttle."""

from collections import Counter, defaultdict, deque

from simsched.core.batch.jobs import JobState
from simsched.workload.batch.dependencies import Dependencies


class Holds:
    def __init__(self, dependencies: Dependencies) -> None:
        self._part_of = defaultdict(list)  # for each job, the parents that it belongs to
        for number, parent in enumerate(dependencies.parents):
            for job in parent.jobs:
                self._part_of[job].append(number)
        self._children = defaultdict(list)
        for child, numbers in dependencies.of_child.items():
            for number in numbers:
                self._children[number].append(child)
        self._jobs_left = [len(parent.jobs) for parent in dependencies.parents]
        self._missing = {child: len(numbers) for child, numbers in dependencies.of_child.items()}
        self._last_parents_end: dict[int, float] = {}
        self.rejected_parent: dict[int, str] = {}  # for a child, the id of one
        self._held: dict[int, JobState] = {}  # by their parents

        self._let_through: set[int] = set()  # members of throttled arrays, until they leave
        self._members_out: Counter[str] = Counter()
        self._throttled: defaultdict[str, deque[JobState]] = defaultdict(deque)

    def hold_for_parents(self, state: JobState) -> bool:
        """True if some have yet to end. `free_children` then gives the job back."""
        if not self._missing.get(state.index):
            return False
        self._held[state.index] = state
        return True

    def free_children(self, state: JobState, now: float) -> list[JobState]:
        """The job has left. Returns those that it held, and that now can run or never will."""
        was_rejected = state.reject_reason is not None
        freed = []
        for parent in self._part_of.pop(state.index, ()):
            self._jobs_left[parent] -= 1
            if self._jobs_left[parent] and not was_rejected:
                continue
            for child in self._children.pop(parent, ()):
                self._missing[child] -= 1
                self._last_parents_end[child] = now
                if was_rejected:
                    self.rejected_parent.setdefault(child, state.record.id)
                if child in self._held and (was_rejected or not self._missing[child]):
                    freed.append(self._held.pop(child))
        return freed

    def eligible_time(self, state: JobState) -> float:
        """Of a job whose parents have ended."""
        end = self._last_parents_end.get(state.index)
        if end is None:
            return state.record.eligible
        return max(state.record.eligible, end + state.record.think_time)

    def hold_for_throttle(self, state: JobState) -> bool:
        """True if its array has no place for it. `free_a_member` then gives the job back."""
        array = state.record.array
        if not state.record.throttle:
            return False
        if self._members_out[array] >= state.record.throttle:
            self._throttled[array].append(state)
            return True
        self._let_through.add(state.index)
        self._members_out[array] += 1
        return False

    def free_a_member(self, state: JobState) -> JobState | None:
        """The job has left. Returns the member of its array that waits for its place."""
        if state.index not in self._let_through:
            return None
        array = state.record.array
        self._let_through.remove(state.index)
        self._members_out[array] -= 1
        return self._throttled[array].popleft() if self._throttled[array] else None

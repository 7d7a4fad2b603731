"""Keeps the record that a speculation rule works from, and asks the rule."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from simsched.common import units
from simsched.common.columns import Column
from simsched.common.errors import PolicyError, located
from simsched.common.rules import load_rule, owner_of
from simsched.policy.speculation.rules import Late, Mrsg, Never, built_in_rules
from simsched.policy.speculation.view import Phase, PhaseView, RunningTask, Watched, attempts_of
from simsched.policy.stragglers import Flags


class Speculator:
    def __init__(self, rule: object, speeds: Sequence[float], phases: Sequence[Phase]) -> None:
        """`phases` are in the order in which they run."""
        with located("--speculation"):
            self._slow: Callable[[PhaseView], Iterable[RunningTask] | None] = load_rule(
                rule, "slow", 1, built_in_rules(speeds)
            )
        self._rule = owner_of(self._slow)
        self.is_active = not isinstance(self._rule, Never)
        self.flags = Flags()
        self._speeds = speeds
        self._phases = {phase.name: phase for phase in phases}
        self._views = {
            phase.name: PhaseView(phase, earlier, self._worker_progress)
            for earlier, phase in zip([None, *phases], phases, strict=False)
        }
        self._on_worker: list[dict[Watched, RunningTask]] = [{} for _ in speeds]
        self._done_by = [0] * len(speeds)

    def begin(self, phase_name: str, number: int, name: str, attempt: Watched) -> None:
        phase = self._phases[phase_name]
        task = phase.tasks.setdefault(number, RunningTask(phase, number, name))
        attempts_of(task).append(attempt)
        self._on_worker[attempt.worker][attempt] = task

    def end(self, phase_name: str, attempt: Watched, done_at: float | None) -> None:
        """`done_at` is None unless this attempt finished its task."""
        phase, task = self._phases[phase_name], self._on_worker[attempt.worker].pop(attempt)
        attempts_of(task).remove(attempt)
        if not attempts_of(task):
            del phase.tasks[task.number]
        if done_at is not None:
            phase.durations[task.number] = done_at - attempt.assigned
            phase.sorted_durations = None
            self._done_by[attempt.worker] += 1

    def shuns(self, worker: int, now: float, *, busy: bool) -> bool:
        """Whether the worker gets nothing at this heartbeat. Only `mrsg` does that."""
        rule = self._rule
        if not (isinstance(rule, Mrsg) and busy and rule.under_mean[worker]):
            return False
        if worker not in self.flags.by_host:
            speed, mean = (
                units.with_prefix(float(x), "f") for x in (self._speeds[worker], rule.mean)
            )
            self.flags.raise_on(
                worker, now, f"its nominal speed, {speed}, is under the mean, {mean}"
            )
        here = self._on_worker[worker].items()
        rule.inspect(worker, [task for attempt, task in here if attempts_of(task)[0] is attempt])
        return True

    def slow(self, phase_name: str, now: float) -> list[RunningTask]:
        """The tasks to back up, best first."""
        phase = self._phases[phase_name]
        if not phase.tasks:
            return []
        phase.now = now
        answer = self._slow(self._views[phase_name])
        slow = list(answer) if isinstance(answer, Iterable) else [answer] if answer else []
        for task in slow:
            if not isinstance(task, RunningTask) or phase.tasks.get(task.number) is not task:
                raise PolicyError(
                    f"the speculation rule gave {task!r}; expected view.running's tasks"
                )
            if task.worker not in self.flags.by_host and (progress := task.progress) > 0:
                evidence = f"{task.id} was {progress:.0%} done after {task.running_time:.0f} s"
                self.flags.raise_on(task.worker, now, evidence)
        return [task for task in dict.fromkeys(slow) if not task.has_backup]

    def accepts(self, phase_name: str, worker: int) -> bool:
        """Whether a backup may go to this worker. Only `late` ever says no."""
        rule = self._rule
        return not isinstance(rule, Late) or rule.accepts(self._views[phase_name], worker)

    def _worker_progress(self) -> Column:
        running = [sum([attempt.progress() for attempt in here]) for here in self._on_worker]
        return np.add(self._done_by, running)

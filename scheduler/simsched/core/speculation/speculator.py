"""Asks a speculation rule, checks its answers, and flags the workers that it finds slow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from simsched.base import units
from simsched.base.errors import PolicyError
from simsched.base.instants import is_before
from simsched.base.notes import note
from simsched.base.rules import declared_by, items_of, optional_hook
from simsched.base.states import Flags
from simsched.base.tables import Column
from simsched.core.phases import Phase, PhaseAttempt
from simsched.core.speculation.view import PhaseView, PhaseWatch, RunningTask

Slow = Callable[[PhaseView], Iterable[RunningTask] | None]


class Speculator:
    def __init__(
        self, slow: Slow | None, phases: Sequence[Phase[Any]], speeds: Column, flags: Flags
    ) -> None:
        """`phases` are in the order in which they run. With no rule, nothing is ever slow."""
        self.flags = flags
        self.has_a_rule = slow is not None
        self._slow = slow
        self._accepts = optional_hook(slow, "accepts", 2)
        self._shuns = optional_hook(slow, "shuns", 2)
        self.can_shun = self._shuns is not None
        self._quiet_for = optional_hook(slow, "quiet_for", 2)
        self._has_refused: set[Phase[Any]] = set()  # a worker, since `quiet_for` was last asked
        self._watch = PhaseWatch(phases, speeds)
        self._views = {phase: PhaseView(self._watch, phase) for phase in phases}

    def slow(self, phase: Phase[Any], now: float) -> list[RunningTask]:
        """The tasks to back up, best first."""
        if not (self._slow and phase.live):
            return []
        answer = self._slow(self._view(phase, now))
        slow = list(items_of(answer))
        for task in slow:
            is_live = isinstance(task, RunningTask) and task.number in phase.live
            if not is_live or task is not self._watch.task(phase, task.number):
                raise PolicyError(
                    f"the speculation rule gave {task!r}; expected view.running's tasks"
                )
            if task.worker not in self.flags and (progress := task.progress) > 0:
                name = f"{task.id} of {phase.job}" if phase.job else task.id
                evidence = f"{name} was {progress:.0%} done after {task.running_time:.0f} s"
                self.flags[task.worker] = now, evidence
        return [task for task in dict.fromkeys(slow) if not task.has_backup]

    def accepts(self, phase: Phase[Any], now: float, worker: int) -> bool:
        """Whether a backup may go to this worker."""
        if not self._accepts or self._accepts(self._view(phase, now), worker):
            return True
        self._has_refused.add(phase)
        return False

    def shuns(self, now: float, worker: int) -> bool:
        """Whether a busy worker gets nothing at this heartbeat."""
        evidence = self._shuns and self._shuns(self._view(self._watch.phases[0], now), worker)
        if evidence:
            self.flags.setdefault(worker, (now, str(evidence)))
        return bool(evidence)

    def quiet_for(
        self, phase: Phase[Any], now: float, paces: Mapping[PhaseAttempt, float]
    ) -> float:
        """For how long the rule will find no other task slow, if attempts keep these paces."""
        if not (self._slow and phase.live):
            return float("inf")
        # A worker that was refused may be accepted once some attempt has made more progress.
        may_relent = phase in self._has_refused and any(paces.values())
        self._has_refused.discard(phase)
        if may_relent or not self._quiet_for:
            return 0
        view = self._view(phase, now)
        of_tasks = {task: paces[phase.live[task.number][0]] for task in view.running}
        return float(self._quiet_for(view, of_tasks))

    def _view(self, phase: Phase[Any], now: float) -> PhaseView:
        self._watch.now = now
        return self._views[phase]


def note_if_too_brief(rule: Slow | None, phases: Iterable[Phase[Any]]) -> None:
    """After a run, for a rule that looks only at tasks that have run for its `min_time`."""
    min_time = declared_by(rule, "min_time") if rule else None
    if not isinstance(min_time, Real):
        return
    attempts = [each for phase in phases for of_task in phase.attempts for each in of_task]
    lives = (each.finish - each.assigned for each in attempts if each.finish >= each.assigned)
    longest = max(lives, default=0)
    if not is_before(min_time, longest) and not any(each.is_backup for each in attempts):
        note(
            f"No task lived longer than the speculation rule's min_time of "
            f"{units.rounded(float(min_time))} s, so none could get a backup. "
            "--speculation RULE:min_time=TIME sets it."
        )

"""Which of a job's tasks goes into a slot: one that waits, a backup, or none."""

from collections import UserList
from functools import cached_property
from typing import Any

from simsched.base.errors import PolicyError
from simsched.base.states import State
from simsched.core.mapreduce.delay import LOCAL, RACK
from simsched.core.mapreduce.job import ActiveJob
from simsched.core.mapreduce.view import ChooseTask, MapReduceJob, SlotOffer
from simsched.core.phases import Phase


def take_waiting(
    choose: ChooseTask, job: ActiveJob, phase: Phase[Any], offer: SlotOffer, view: MapReduceJob
) -> int | None:
    """The task choice sees only the maps that the job's delay allows."""
    worker, now = offer.worker, offer.now
    waiting, allowed = job.waiting_in(phase), job.delay.allowed(now)
    local: list[int] = []
    in_rack: list[int] = []
    if phase is job.maps:
        local, in_rack, waiting = (
            job.maps_within(n, worker) for n in (LOCAL, min(RACK, allowed), allowed)
        )
        if not waiting:
            job.delay.skip(now)
            return None
    for_the_job = SlotOffer(now, worker, offer.rack, offer.kind, view, _LazyCopy(in_rack))
    task = choose(worker, phase.name, _LazyCopy(waiting), _LazyCopy(local), for_the_job)
    if task is None:
        return None
    is_task = hasattr(task, "__index__") and 0 <= task < len(phase.ids)
    if not is_task or phase.states[task] is not State.WAITING:
        raise PolicyError(f"the task choice gave {task!r}; expected a waiting {phase.name}")
    if phase is job.maps:
        if (level := job.level_on(worker, job.replicas[task])) > allowed:
            raise PolicyError(f"the task choice gave {task!r}, which --delay does not allow yet")
        job.delay.launch(level)
    job.remove(phase, task)
    return int(task)


def nearest_backup(job: ActiveJob, phase: Phase[Any], slow: list[int], worker: int) -> int:
    """Of these tasks, which are best first, the first among those whose chunks are nearest."""
    if phase is job.reduces:
        return slow[0]
    return min(slow, key=lambda task: job.level_on(worker, job.replicas[task]))


class _LazyCopy(UserList[int]):
    """A rule's own copy of a long list. It is made only if the rule does more than index it."""

    def __init__(self, original: list[int]) -> None:
        self._items = original

    @cached_property
    def data(self) -> list[int]:  # type: ignore[override]
        self._items = list(self._items)
        return self._items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

"""Each host runs its queue in order, as room and its tasks' inputs allow."""

from collections import deque
from collections.abc import Callable
from functools import partial
from operator import add, le, sub

from simsched.base.states import State
from simsched.core.orders import Compute, Engine, Order
from simsched.core.phases import Attempt, Phase
from simsched.core.simulation import Simulation
from simsched.core.tasks.gpus import WHOLE, choose_gpus, free_gpus
from simsched.core.tasks.host_states import Assignment
from simsched.core.timers import Timer
from simsched.platform.model import Host


class TaskAttempt(Attempt, kw_only=True):
    """It is STARTING while it is in its host's queue."""

    assignment: Assignment
    engine: Engine
    ready: float  # when its task was
    inputs_arrived: float
    missing: int = 0  # the deliveries that it waits for
    order: Order | None = None  # its exec, while that is under way
    time_limit: Timer | None = None

    def progress(self) -> float:
        return self.engine.share_done(self.order) if self.order else 0.0

    @property
    def cores(self) -> float:
        return self.assignment.need[0] / 1000

    def flops_done(self) -> float:
        return self.progress() * self.flops / self.cores


class HostQueue:
    def __init__(self, host: Host, capacity: list[float]) -> None:
        self.host = host
        self.capacity = capacity  # counted as a task's need is
        self.used = [0.0] * len(capacity)
        self.waiting: deque[TaskAttempt] = deque()
        self.running: dict[TaskAttempt, None] = {}

    def has_room_for(self, attempt: TaskAttempt) -> bool:
        need = attempt.assignment.need
        is_enough = all(map(le, map(add, self.used, need), self.capacity))
        return is_enough and (not need[1] or bool(self.gpus_for(attempt)))

    def gpus_for(self, attempt: TaskAttempt) -> tuple[int, ...]:
        holders = (other.assignment for other in self.running if other.assignment.gpus)
        free = free_gpus(int(self.capacity[1]) // WHOLE, holders)
        return choose_gpus(free or [], attempt.assignment)


Handler = Callable[[TaskAttempt], None]


class HostQueues:
    def __init__(
        self,
        state: Simulation,
        phase: Phase[TaskAttempt],
        queues: list[HostQueue],
        on_done: Handler,
        on_time_limit: Handler,
    ) -> None:
        self.of_host = queues
        self.dirty: set[int] = set()  # the hosts whose queue may be able to move
        self.execs_begun = 0
        self._state, self._phase = state, phase
        self._on_done, self._on_time_limit = on_done, on_time_limit

    def enqueue(self, attempt: TaskAttempt) -> None:
        self.of_host[attempt.worker].waiting.append(attempt)
        self.dirty.add(attempt.worker)

    def receive(self, attempt: TaskAttempt, size: float) -> None:
        attempt.missing -= 1
        attempt.bytes_fetched += size
        attempt.inputs_arrived = self._state.now
        self.dirty.add(attempt.worker)

    def remove(self, attempt: TaskAttempt, now: float) -> None:
        """Take an attempt off its host, whether it is queued, computing or done."""
        queue = self.of_host[attempt.worker]
        attempt.finish = now
        if attempt.state is State.RUNNING:
            del queue.running[attempt]
            queue.used = list(map(sub, queue.used, attempt.assignment.need))
        else:
            queue.waiting.remove(attempt)
        if attempt.order:
            self._state.stop(attempt.order)
        self._state.timers.cancel(attempt.time_limit)
        attempt.order = attempt.time_limit = None
        self.dirty.add(attempt.worker)

    def advance(self) -> None:
        """Begin every exec that can begin now."""
        for host in sorted(self.dirty):
            queue = self.of_host[host]
            waiting = queue.waiting
            while waiting and not waiting[0].missing and queue.has_room_for(waiting[0]):
                self._begin_exec(queue, waiting.popleft())
        self.dirty.clear()

    def _begin_exec(self, queue: HostQueue, attempt: TaskAttempt) -> None:
        now, host, assignment = self._state.now, queue.host, attempt.assignment
        if assignment.need[1]:
            assignment.gpus = queue.gpus_for(attempt)
        queue.running[attempt] = None
        self.execs_begun += 1
        queue.used = list(map(add, queue.used, assignment.need))
        self._phase.start(attempt, now)
        assignment.start = now
        seconds = attempt.flops * host.slowdown / attempt.cores / host.speed
        attempt.order = Compute(host, now, now + seconds)
        self._state.give(attempt.order, partial(self._on_computed, attempt))
        limit = now + assignment.implementation.requires.walltime
        if attempt.order.sure_end() > limit:
            action = partial(self._on_time_limit, attempt)
            attempt.time_limit = self._state.timers.set(limit, action)

    def _on_computed(self, attempt: TaskAttempt, finish: float) -> None:
        self.remove(attempt, finish)
        self._on_done(attempt)

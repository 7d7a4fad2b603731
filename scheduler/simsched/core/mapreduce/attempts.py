"""Running a map or a reduce: it fetches, computes, and frees its slot."""

import math
import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from simsched.base.instants import whole_periods
from simsched.base.states import State
from simsched.core.mapreduce.delay import LOCALITIES
from simsched.core.mapreduce.dispatcher import Pick
from simsched.core.mapreduce.job import ActiveJob
from simsched.core.mapreduce.scenario import MapReduceScenario
from simsched.core.mapreduce.shuffle import MapOutputs, Shuffle
from simsched.core.mapreduce.slots import Slots
from simsched.core.orders import Compute, Engine, Order, ShufflePass, Transfer
from simsched.core.phases import Attempt, Phase
from simsched.core.simulation import Simulation
from simsched.core.timers import Timer
from simsched.platform.model import Host


class MapReduceAttempt(Attempt, kw_only=True):
    job: ActiveJob
    phase: Phase["MapReduceAttempt"]
    engine: Engine
    locality: str = ""  # of a map
    shuffle: Shuffle | None = None  # of a reduce
    compute_start: float = math.nan
    closed: float = math.nan  # when the master took it to be over
    order: Order | None = None  # its fetch or its exec, while that is under way
    pause: Timer | None = None

    @property
    def name(self) -> str:
        return self.phase.ids[self.task]

    def progress(self) -> float:
        if self.shuffle is None:
            return self._computed()
        return (self.shuffle.maps / len(self.shuffle.has) + 2 * self._computed()) / 3

    def flops_done(self) -> float:
        return self.flops * self._computed()

    def _computed(self) -> float:
        if not math.isnan(self.finish):
            return 1.0
        return self.engine.share_done(self.order) if isinstance(self.order, Compute) else 0.0


def live_attempts(job: ActiveJob) -> list[MapReduceAttempt]:
    return [attempt for phase in job.phases for attempt in phase.live_attempts()]


def row_of(attempt: MapReduceAttempt, host: Host) -> tuple[Any, ...]:
    """The cells of ATTEMPT_COLUMNS."""
    finish = attempt.closed if math.isnan(attempt.finish) else attempt.finish
    shuffle_end = attempt.compute_start if attempt.shuffle else math.nan
    fetched = attempt.shuffle.bytes if attempt.shuffle else attempt.bytes_fetched
    return (
        *(attempt.name, attempt.number, host.name, attempt.assigned, attempt.start, finish),
        *(attempt.ending, attempt.phase.name, attempt.locality, shuffle_end, attempt.is_backup),
        *(attempt.compute_start, attempt.closed, attempt.flops, fetched, attempt.job.record.id),
    )


class AttemptRunner:
    def __init__(
        self,
        state: Simulation,
        plan: MapReduceScenario,
        slots: Slots[MapReduceAttempt],
        on_no_holder: Callable[[MapReduceAttempt], None],
    ) -> None:
        """`on_no_holder` is called for a map whose chunk was lost while it was being fetched."""
        self.slots, self._on_no_holder = slots, on_no_holder
        self.changes = 0  # it grows whenever an attempt moves on
        self._state, self._plan, self._hosts = state, plan, plan.platform.workers
        self._outputs: dict[ActiveJob, MapOutputs] = {}
        self._idle_reduces: dict[ActiveJob, dict[MapReduceAttempt, float]] = {}  # since when
        self._just_computed: list[MapReduceAttempt] = []
        self._failures: Counter[int] = Counter()
        self._rng = random.Random(plan.options.seed)
        # MRSG knows no racks, so for a job file the whole platform does not count as one.
        has_racks = plan.workload.is_list or any(plan.racks)
        self._localities = LOCALITIES if has_racks else ("local", "remote", "remote")

    def add(self, job: ActiveJob) -> None:
        self._outputs[job], self._idle_reduces[job] = MapOutputs(self._hosts), {}

    def remove(self, job: ActiveJob) -> None:
        del self._outputs[job], self._idle_reduces[job]

    def new_attempt(self, pick: Pick, worker: int, flops: float) -> MapReduceAttempt:
        job, phase, task = pick
        now, engine = self._state.now, self._state.engine
        attempt = MapReduceAttempt(task, worker, now, flops, job=job, phase=phase, engine=engine)
        if phase is job.maps:
            holders = [each for each in job.replicas[task] if each not in self.slots.down]
            attempt.locality = self._localities[job.level_on(worker, holders)]
        else:
            attempt.shuffle = Shuffle(self._outputs[job], job.record.input_bytes(task))
        return attempt

    def start(self, attempt: MapReduceAttempt) -> None:
        """Its order has reached the worker."""
        self.slots.take(attempt, attempt.phase.name)
        attempt.phase.start(attempt, self._state.now)
        if attempt.shuffle:
            self._shuffle(attempt, attempt.shuffle)
        elif attempt.locality == "local":
            self._compute(attempt)
        else:
            self._fetch_chunk(attempt)

    def wrap_up(self) -> list[MapReduceAttempt]:
        """The attempts that have just computed free their slots. Returns those that must report."""
        computed, self._just_computed = self._just_computed, []
        for attempt in computed:
            self._free_slot(attempt, attempt.finish)
            if attempt.state is State.RUNNING:
                self.publish(attempt)
        return [attempt for attempt in computed if attempt.state is State.RUNNING]

    def stop(self, attempt: MapReduceAttempt) -> None:
        """An attempt that is fetching keeps its slot until that transfer is over."""
        if attempt.shuffle:
            attempt.shuffle.is_abandoned = True
        self._state.timers.cancel(attempt.pause)
        self._idle_reduces[attempt.job].pop(attempt, None)
        if isinstance(attempt.order, Compute):
            self._state.stop(attempt.order)
            attempt.order = None
        if attempt.order is None and math.isnan(attempt.finish):
            self._free_slot(attempt, self._state.now)

    def publish(self, attempt: MapReduceAttempt) -> None:
        """Each idle reduce will find a map's output when its next pause is over."""
        job, pause, now = attempt.job, self._plan.options.shuffle_pause, self._state.now
        if attempt.shuffle or not self._outputs[job].publish(attempt.task, attempt.worker):
            return
        idle, self._idle_reduces[job] = self._idle_reduces[job], {}
        for reduce, since in idle.items():
            time = since + (whole_periods(now - since, pause) + 1) * pause if pause else now
            self._shuffle_at(time, reduce)

    def fail(self, worker: int) -> list[tuple[ActiveJob, list[int]]]:
        """Returns each job, with the maps whose output it has lost."""
        self._failures[worker] += 1
        return [(job, outputs.lose(worker)) for job, outputs in self._outputs.items()]

    def holds_output(self, worker: int) -> bool:
        return any(outputs.held_by(worker) for outputs in self._outputs.values())

    def _nearest_holders(self, attempt: MapReduceAttempt) -> list[int]:
        """Those that are up and in the worker's rack, or else all that are up."""
        racks = self._plan.racks
        up = [each for each in attempt.job.replicas[attempt.task] if each not in self.slots.down]
        return [each for each in up if racks[each] == racks[attempt.worker]] or up

    def _fetch_chunk(self, attempt: MapReduceAttempt) -> None:
        if not (holders := self._nearest_holders(attempt)):
            self._on_no_holder(attempt)
            return
        source, size = self._rng.choice(holders), attempt.job.record.chunk_size
        failures = self._failures[source]

        def fetched(time: float) -> None:
            attempt.bytes_fetched += size
            if not self._goes_on(attempt, time):
                return
            if self._failures[source] == failures:
                self._compute(attempt)
            else:
                self._fetch_chunk(attempt)

        order = Transfer(self._hosts[attempt.worker], [(self._hosts[source], size)])
        self._give(attempt, order, fetched)

    def _shuffle(self, attempt: MapReduceAttempt, shuffle: Shuffle) -> None:
        if shuffle.is_complete():
            self._compute(attempt)
        elif shuffle.has_seen_everything():
            self._idle_reduces[attempt.job][attempt] = self._state.now
        else:
            self._make_a_pass(attempt, shuffle)

    def _make_a_pass(self, attempt: MapReduceAttempt, shuffle: Shuffle) -> None:
        def reported(time: float) -> None:
            if not self._goes_on(attempt, time):
                return
            if shuffle.next_source:
                self._make_a_pass(attempt, shuffle)
            else:
                self._shuffle_at(time + self._plan.options.shuffle_pause, attempt)

        self._give(
            attempt,
            ShufflePass(self._hosts[attempt.worker], shuffle.transfers_of_a_pass()),
            reported,
        )

    def _shuffle_at(self, time: float, attempt: MapReduceAttempt) -> None:
        assert attempt.shuffle
        action = partial(self._shuffle, attempt, attempt.shuffle)
        attempt.pause = self._state.timers.set(time, action)

    def _compute(self, attempt: MapReduceAttempt) -> None:
        def computed(time: float) -> None:
            attempt.order, attempt.finish = None, time
            self._just_computed.append(attempt)

        host, now = self._hosts[attempt.worker], self._state.now
        attempt.compute_start = now
        end = now + attempt.flops * host.slowdown / host.speed
        self._give(attempt, Compute(host, now, end, shares_cores=True), computed)

    def _give(self, attempt: MapReduceAttempt, order: Order, then: Callable[[float], None]) -> None:
        self.changes += 1
        attempt.order = order
        self._state.give(order, then)

    def _goes_on(self, attempt: MapReduceAttempt, time: float) -> bool:
        """A fetch is over. False if the attempt was stopped meanwhile."""
        self.changes += 1
        attempt.order = None
        if attempt.state is State.ENDED:
            self._free_slot(attempt, time)
        return attempt.state is not State.ENDED

    def _free_slot(self, attempt: MapReduceAttempt, time: float) -> None:
        self.changes += 1
        attempt.finish = time
        self.slots.free(attempt)

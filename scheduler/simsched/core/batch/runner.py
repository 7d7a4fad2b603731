"""Running a batch job, from the policy's decision until the master hears of its end."""

import math
from collections.abc import Callable
from functools import partial

import msgspec

from simsched.base.instants import is_before
from simsched.base.processors import ProcessorSet
from simsched.base.states import State
from simsched.core.batch.jobs import BatchPlan, ParallelPart, Schedule
from simsched.core.batch.work import FollowProfile, Work, may_lag
from simsched.core.orders import Order, Transfer
from simsched.core.simulation import StateMachine
from simsched.core.timers import Timer
from simsched.interface.batch import Job
from simsched.platform.outages import refuse_if_stalled
from simsched.workload.batch.jobs import FAILED, KILLED, TIMED_OUT, JobRecord

_SHORTEST_MEASURED = 1e-3  # seconds; a shorter job says nothing about its hosts' speed


class JobAttempt(msgspec.Struct, eq=False, gc=False):
    processors: ProcessorSet
    start: float
    penalty: float  # what its placement multiplies its run time by
    finish: float = math.nan
    ending: str = ""
    orders: list[Order] = []  # those under way
    timer: Timer | None = None  # for the end of its hosts' boot, and then for its time limit
    paces: list[tuple[int, float]] = []  # for each host that may lag: its rate over its speed


class LiveJob(msgspec.Struct, eq=False, gc=False):
    """A job, or a reserved stage, that has arrived and has no row yet."""

    job: Job
    record: JobRecord
    is_stage: bool = False
    state: State = State.HELD
    attempts: list[JobAttempt] = []  # all but the last were lost to failures
    correction: Timer | None = None  # when it will have outlived its prediction


Handler = Callable[[LiveJob], None]


class JobRunner:
    """Takes a job through STARTING and RUNNING to ENDED."""

    def __init__(
        self, state: StateMachine[Schedule], plan: BatchPlan, on_overrun: Handler, on_end: Handler
    ) -> None:
        self.under_way: dict[LiveJob, None] = {}  # in the order in which they started
        self.parallel_parts: list[ParallelPart] = []
        self._state, self._plan = state, plan
        self._counts_energy = plan.platform.has_wattages
        self._on_overrun, self._on_end = on_overrun, on_end
        self._work = Work(plan.machine, plan.reference_speed)

    def start(self, live: LiveJob, processors: ProcessorSet, time: float, penalty: float) -> None:
        """`time` is now, or else when the job's hosts will have booted."""
        live.state = State.STARTING
        live.attempts.append(attempt := JobAttempt(processors, time, penalty))
        self.under_way[live] = None
        if is_before(self._state.now, time):
            attempt.timer = self._state.timers.set(time, partial(self._send, live, self._run))
        else:
            self._send(live, self._run)

    def lose(self, live: LiveJob) -> None:
        """One of its hosts has failed. Nothing is reported."""
        attempt, now = live.attempts[-1], self._state.now
        if is_before(now, attempt.start):  # it was still waiting for a boot
            attempt.start = now
        self._close(live, max(now, attempt.start), KILLED)

    def refuse_if_stalled(self, live: LiveJob) -> None:
        """For a job that is late, and that no limit will end."""
        since_origin = self._state.now - self._plan.origin
        for order in _lagging_execs(live):
            refuse_if_stalled([order.host], since_origin, f"job {live.job.id}")

    def _send(self, live: LiveJob, then: Handler) -> None:
        """Send the job's order or its report. That takes time only with `--dispatch-bytes`."""
        attempt, size = live.attempts[-1], self._plan.options.dispatch_bytes
        master = self._plan.platform.master
        if size is None or (host := self._work.first_host(attempt.processors)) is master:
            then(live)
            return

        def arrived(time: float) -> None:
            if live.state is State.STARTING:
                attempt.start = max(attempt.start, time)
            then(live)

        source, target = (master, host) if live.state is State.STARTING else (host, master)
        attempt.orders = [Transfer(target, [(source, size)])]
        self._state.give(attempt.orders[0], arrived)

    def _run(self, live: LiveJob) -> None:
        live.state = State.RUNNING
        attempt, record = live.attempts[-1], live.record
        processors, start, penalty = attempt.processors, attempt.start, attempt.penalty
        if record.profile:
            attempt.orders = [self._work.follow(record.profile, processors, start, penalty)]
        else:
            attempt.orders = self._work.execs(processors, start, record.run_time * penalty)
        limit = start + record.limit + record.grace
        attempt.timer = None
        for order in attempt.orders:
            self._state.give(order, partial(self._on_report, live, order))
            if order.sure_end() > limit and not attempt.timer:
                self._set_time_limit(live, limit)

    def _on_report(self, live: LiveJob, order: Order, finish: float) -> None:
        attempt, profile = live.attempts[-1], live.record.profile
        attempt.orders.remove(order)
        self._note_parallel_parts(order)
        if may_lag(order.host) and not profile:
            self._note_pace(live, order, 1.0)
        if not attempt.orders:
            ending = FAILED if profile and profile.fails else live.record.ending
            self._end(live, max(attempt.start, finish), ending)

    def _set_time_limit(self, live: LiveJob, time: float) -> None:
        action = partial(self._on_time_limit, live, time)
        live.attempts[-1].timer = self._state.timers.set(time, action)

    def _on_time_limit(self, live: LiveJob, time: float) -> None:
        if self._plan.options.overrun == "continue":
            self.refuse_if_stalled(live)
            self._set_time_limit(live, time + live.job.limit)
            self._on_overrun(live)
        else:
            for order in _lagging_execs(live):
                self._note_pace(live, order, self._state.probe.share_done(order))
            self._end(live, time, TIMED_OUT)

    def _end(self, live: LiveJob, finish: float, ending: str) -> None:
        self._close(live, finish, ending)
        self._send(live, self._on_end)

    def _close(self, live: LiveJob, finish: float, ending: str) -> None:
        attempt = live.attempts[-1]
        live.state, attempt.finish, attempt.ending = State.ENDED, finish, ending
        del self.under_way[live]
        for order in attempt.orders:
            self._note_parallel_parts(order)
            self._state.stop(order)
        self._state.timers.cancel(attempt.timer)

    def _note_parallel_parts(self, order: Order) -> None:
        if self._counts_energy and isinstance(order, FollowProfile):
            share_done = self._state.probe.share_done(order)
            self.parallel_parts += self._work.parts_of(order, self._state.now, share_done)

    def _note_pace(self, live: LiveJob, order: Order, share_done: float) -> None:
        attempt = live.attempts[-1]
        elapsed = self._state.now - attempt.start
        if elapsed > _SHORTEST_MEASURED:
            run_time = live.record.run_time * attempt.penalty
            pace = share_done * self._work.nominal_seconds(order.host, run_time) / elapsed
            hosts = self._work.hosts_like(order.host, attempt.processors)
            attempt.paces += [(host, pace) for host in hosts]


def _lagging_execs(live: LiveJob) -> list[Order]:
    if live.record.profile:
        return []
    return [order for order in live.attempts[-1].orders if may_lag(order.host)]

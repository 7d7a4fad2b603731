"""The state machine of a batch run. It follows each job from its arrival to its row."""

import math
from functools import partial

from simsched.base.errors import PolicyError, SimulationError, listing
from simsched.base.instants import is_before
from simsched.base.states import State
from simsched.core.batch.availability import Booking
from simsched.core.batch.cluster import RunningJob
from simsched.core.batch.decisions import Effect, Scheduler
from simsched.core.batch.estimator import corrected
from simsched.core.batch.holds import Holds
from simsched.core.batch.jobs import BatchPlan, Schedule
from simsched.core.batch.power_saving import PowerSaving
from simsched.core.batch.runner import JobAttempt, JobRunner, LiveJob
from simsched.core.batch.watchlist import Watchlist
from simsched.core.simulation import Probe, StateMachine
from simsched.interface.batch import Job, Promise, Reject, ShutDown, WakeAt, amend, job_of
from simsched.platform.outages import refuse_endless_retries
from simsched.workload.batch.jobs import TIMED_OUT

_MOST_IDLE_INSTANTS = 200_000  # with nothing running or to arrive, before the run is given up


class BatchState(StateMachine[Schedule]):
    def __init__(self, plan: BatchPlan, scheduler: Scheduler, probe: Probe) -> None:
        super().__init__(plan, probe)
        self.jobs: dict[Job, LiveJob] = {}
        self._plan = plan
        self._scheduler = scheduler
        self._cluster = scheduler.cluster
        self._runner = JobRunner(self, plan, self._on_overrun, self._on_end)
        self._holds = Holds(self, plan, self._on_eligible, self._reject)
        self._watchlist = Watchlist(plan.options, self._cluster.allocator)
        self._schedule = Schedule(plan.size, self._watchlist.flags)
        power = self._cluster.allocator.power
        self._power_saving = PowerSaving(self, self._cluster, power) if power else None
        self._arrivals = 0
        self._idle_instants = 0
        self._has_news = False  # for the policy, in the current instant

        self.timers.set(plan.jobs[0].submit, self._on_arrival)
        for index, (record, booking) in enumerate(plan.stages, len(plan.jobs)):
            stage = LiveJob(job_of(record, index), record, is_stage=True)
            self.timers.set(booking.start, partial(self._start_stage, stage, booking))
            self.timers.set(booking.end, self._wake_policy)

    def is_finished(self) -> bool:
        return self.done == self._plan.size

    def outcome(self) -> Schedule:
        self._schedule.outages = self.outages.history()
        self._schedule.policy_traits = self._scheduler.policy_traits
        self._schedule.priorities = self._scheduler.priorities
        self._schedule.speed_readings = self.speed_meter.readings
        self._schedule.parallel_parts = self._runner.parallel_parts
        if power := self._cluster.allocator.power:
            self._schedule.power_changes = power.changes
        return self._schedule

    def decide(self) -> None:
        if self._power_saving and self._power_saving.finish_transitions():
            self._disrupt()
        if self._has_news or self._scheduler.disrupted:
            only_corrected, self._has_news = not self._has_news, False
            for effect in self._scheduler.step(self.now, only_corrected=only_corrected):
                self._carry_out(effect)
        if self._power_saving and self._power_saving.shut_down_idle_hosts():
            self._scheduler.disrupted = True
        if self.orders or self._arrivals < len(self._plan.jobs):
            self._idle_instants = 0
        elif not self.is_finished():
            self._idle_instants += 1
            if self.nothing_can_happen() or self._idle_instants > _MOST_IDLE_INSTANTS:
                raise self._stuck()

    # The life of a job, in order.

    def _on_arrival(self) -> None:
        records = self._plan.jobs
        record = records[self._arrivals]
        job = job_of(record, self._arrivals)
        self.jobs[job] = live = LiveJob(job, record)
        self._holds.admit(live)
        self._arrivals += 1
        if self._arrivals < len(records):
            self.timers.set(records[self._arrivals].submit, self._on_arrival)

    def _on_eligible(self, live: LiveJob) -> None:
        self._schedule.eligible[live.job.index] = time = max(self.now, live.job.submit)
        amend(live.job, "eligible", time)
        self._enqueue(live)

    def _reject(self, live: LiveJob, reason: str) -> None:
        self._schedule.reject_reason[live.job.index] = reason
        self._leave(live, was_rejected=True)

    def _leave(self, live: LiveJob, *, was_rejected: bool) -> None:
        del self.jobs[live.job]
        self.done += 1
        self._holds.on_leaving(live, was_rejected=was_rejected)

    def _enqueue(self, live: LiveJob) -> None:
        live.state, self._has_news = State.WAITING, True
        if reason := self._cluster.allocator.why_never(live.job):
            self._reject(live, reason)
        else:
            self._scheduler.arrived.append(live.job)

    def _carry_out(self, effect: Effect) -> None:
        schedule = self._schedule
        if isinstance(effect, RunningJob):
            job, processors = effect.running.job, effect.running.processors
            schedule.queue[job.index] = effect.allocation.queue
            penalty = self._plan.penalty(processors) if self._plan.penalty else 1
            schedule.boot_wait[job.index] = effect.running.start - self.now
            self._runner.start(self.jobs[job], processors, effect.running.start, penalty)
            self._await_correction(self.jobs[job], job.estimate, 1)
        elif isinstance(effect, Promise):
            if math.isnan(schedule.promised[effect.job.index]):
                schedule.promised[effect.job.index] = float(effect.start)
                schedule.wait_reason[effect.job.index] = str(effect.reason)
        elif isinstance(effect, Reject):
            self._reject(self.jobs[effect.job], str(effect.reason))
        elif isinstance(effect, ShutDown):
            self._scheduler.disrupted = True
        elif isinstance(effect, WakeAt) and is_before(self.now, effect.time):
            self.timers.set(float(effect.time), self._wake_policy)

    def _await_correction(self, live: LiveJob, prediction: float, count: int) -> None:
        time = self._cluster.running[live.job].running.estimated_end
        if prediction < live.job.limit:
            live.correction = self.timers.set(time, partial(self._correct, live, count))
        elif live.record.grace:
            live.correction = self.timers.set(time, partial(self._on_overdue, live))

    def _on_overdue(self, live: LiveJob) -> None:
        self._scheduler.overdue.add(live.job)
        self._scheduler.disrupted = True

    def _correct(self, live: LiveJob, count: int) -> None:
        self._runner.refuse_if_stalled(live)
        prediction = corrected(live.job, count, self._plan.options.correction)
        self._cluster.extend(live.job, self._cluster.running[live.job].running.start + prediction)
        self._scheduler.disrupted = True
        self._await_correction(live, prediction, count + 1)

    def _on_overrun(self, live: LiveJob) -> None:
        running = self._cluster.running[live.job].running
        self._cluster.extend(live.job, running.estimated_end + live.job.limit)
        self._disrupt()

    def _on_end(self, live: LiveJob) -> None:
        attempt = live.attempts[-1]
        self.timers.cancel(live.correction)
        if not live.is_stage:
            most = live.job.limit if live.record.ending == TIMED_OUT else math.inf
            self._scheduler.ended[live.job] = min(attempt.finish - attempt.start, most)
        if attempt.paces and self._watchlist.observe(self.now, live.job.id, attempt.paces):
            cooled_down = self.now + self._plan.options.straggler_cooldown
            self.timers.set(cooled_down, self._review_stragglers)
            self._review_stragglers()
        self._write_row(live)

    def _write_row(self, live: LiveJob) -> None:
        schedule, row, attempt = self._schedule, live.job.index, live.attempts[-1]
        schedule.start[row], schedule.finish[row] = attempt.start, attempt.finish
        schedule.state[row], schedule.processors[row] = attempt.ending, str(attempt.processors)
        schedule.prediction[row] = live.job.estimate
        self._leave(live, was_rejected=False)
        self._wake_policy()

    # Reservations, failures and stragglers.

    def _start_stage(self, live: LiveJob, booking: Booking) -> None:
        self.jobs[live.job] = live
        self._runner.start(live, booking.processors, booking.start, penalty=1)
        self._wake_policy()
        # This waits for the end of the instant, in which a host that is down may yet return.
        self.timers.set(self.now, partial(self._lose_what_is_down, [live]), last=True)

    def on_outages(self, changes: list[tuple[int, bool]]) -> None:
        self._cluster.now = self.now
        self._cluster.set_down(self._plan.machine.on_hosts(self.outages.down))
        self._lose_what_is_down(list(self._runner.under_way))
        self._disrupt()

    def has_use_for(self, worker: int) -> bool:
        cluster = self._cluster
        could_start = cluster.queue.smallest_size <= len(cluster.free | cluster.allocator.down)
        if self._power_saving or could_start:
            return True
        own = self._plan.machine.on_host(worker)
        return any(live.attempts[-1].processors & own for live in self._runner.under_way)

    def _lose_what_is_down(self, jobs: list[LiveJob]) -> None:
        for live in jobs:
            attempt = live.attempts[-1]
            if not attempt.ending and attempt.processors & self._cluster.allocator.down:
                self._lose(live, attempt)

    def _lose(self, live: LiveJob, attempt: JobAttempt) -> None:
        self._runner.lose(live)
        self.timers.cancel(live.correction)
        stay = attempt.start, attempt.finish, str(attempt.processors)
        self._schedule.lost.append((live.job.index, *stay, live.job.size))
        if not live.is_stage:
            self._scheduler.lose(self.now, live.job)
        if live.is_stage or self._plan.options.on_failure == "kill":
            self._write_row(live)
        else:
            refuse_endless_retries(f"job {live.job.id}", len(live.attempts))
            self._enqueue(live)

    def _review_stragglers(self) -> None:
        if self._watchlist.update(self.now):
            self._disrupt()

    def _wake_policy(self) -> None:
        self._has_news = True

    def _disrupt(self) -> None:
        self._scheduler.disrupted = self._has_news = True

    def _stuck(self) -> SimulationError:
        waiting = listing(job.id for job in self._cluster.queue.in_arrival_order())
        if down := self.outages.down:
            names = listing(self._plan.machine.hosts[worker].name for worker in sorted(down))
            return SimulationError(
                f"the work can never finish: at time {self.now:.15g} jobs are left ({waiting}), "
                f"and hosts that they need are down ({names})"
            )
        return PolicyError(
            f"deadlock at time {self.now:.15g}: nothing runs and nothing more will arrive, but "
            f"the policy leaves jobs waiting ({waiting}); start or reject them"
        )

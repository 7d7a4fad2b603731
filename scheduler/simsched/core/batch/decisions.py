"""Tells a policy what happened, checks each of its decisions, and carries it out on the cluster."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from numbers import Real
from typing import Any, NamedTuple

from simsched.base.errors import PolicyError, listing
from simsched.base.instants import at_or_before
from simsched.base.rules import optional_hook, owner_of, settings_taken_by
from simsched.core.batch.allocator import Allocation, as_processors
from simsched.core.batch.cluster import Cluster, RunningJob
from simsched.core.batch.estimator import Estimator
from simsched.core.batch.view import View
from simsched.interface.batch import (
    Boot,
    Decision,
    Events,
    Job,
    Promise,
    Reject,
    Running,
    ShutDown,
    Start,
    WakeAt,
)

Decide = Callable[[View, Events], Iterable[Decision] | None]
Effect = RunningJob | Reject | WakeAt | Promise | ShutDown | Boot  # a Start has become a RunningJob

_MOMENT = 1.0  # seconds


class PolicyTraits(NamedTuple):
    """What is known of a policy only once it is loaded."""

    follows_slurm: bool = False  # it schedules by Slurm's settings, their priorities too
    settings: frozenset[str] = frozenset()  # the options that a user's class was given


def traits_of(decide: Decide) -> PolicyTraits:
    follows_slurm = bool(getattr(owner_of(decide), "follows_slurm", False))
    return PolicyTraits(follows_slurm, settings_taken_by(decide))


class Scheduler:
    """It gathers the news of an instant, and then `step` asks the policy."""

    def __init__(
        self,
        cluster: Cluster,
        view: View,
        decide: Decide,
        ties: str,
        estimator: Estimator | None,
        orders: Sequence[Callable[..., Any]],
    ) -> None:
        self.cluster = cluster
        self.arrived: list[Job] = []
        self.ended: dict[Job, float] = {}  # with how long each ran
        self.disrupted = False
        self.overdue: set[Job] = set()  # past their limit, and so expected to end in a moment
        self.estimator = estimator
        self.policy_traits = traits_of(decide)
        self.priorities: dict[int, Mapping[str, float]] = {}  # what the order said at each start
        self._on_start, self._on_end = (
            [hook for order in orders if (hook := optional_hook(order, name, 2))]
            for name in ("job_started", "job_ended")
        )
        self._only_corrected = False
        self._lost: list[Running] = []
        self._view, self._decide, self._ties = view, decide, ties

    def lose(self, now: float, job: Job) -> None:
        """Free a job whose host has failed."""
        self.cluster.now = now
        self.overdue.discard(job)
        self._lost.append(self._release(job))

    def step(self, now: float, *, only_corrected: bool = False) -> list[Effect]:
        """Tell the policy the news, and return what came of its decisions."""
        cluster, arrived, run_times = self.cluster, self.arrived, self.ended
        cluster.now, self.arrived, self.ended = now, [], {}
        self._only_corrected = only_corrected
        if self.overdue:
            self._expect_the_overdue_soon(run_times)
        ended = sorted(run_times, key=cluster.rank)
        if self._ties == "together":
            for job in ended:
                self._remember(job, run_times[job])
            effects = self._ask(arrived, list(map(self._release, ended)))
        else:
            effects = list(self._ask_one_by_one(arrived, ended, run_times))
        self.disrupted = False
        return effects

    def _ask_one_by_one(
        self, arrived: list[Job], ended: list[Job], run_times: dict[Job, float]
    ) -> Iterator[Effect]:
        cluster = self.cluster
        on_time = {
            job: self._release(job)
            for job in ended
            if at_or_before(cluster.running[job].running.estimated_end, cluster.now)
        }
        for job in arrived:
            yield from self._ask([job], [])
        for job in ended:
            self._remember(job, run_times[job])
            yield from self._ask([], [on_time.get(job) or self._release(job)])
        if not arrived and not ended:
            yield from self._ask([], [])

    def _expect_the_overdue_soon(self, ended: Collection[Job]) -> None:
        self.overdue = {
            job for job in self.overdue if job in self.cluster.running and job not in ended
        }
        for job in self.overdue:
            self.cluster.extend(job, self.cluster.now + _MOMENT)
            self.disrupted = True

    def _release(self, job: Job) -> Running:
        for hook in self._on_end:
            hook(job, self._view)
        return self.cluster.release(job)

    def _start(self, decision: Start) -> RunningJob:
        started = self.cluster.start(decision.job, self._allocation(decision))
        for hook in self._on_start:
            if parts := hook(decision.job, self._view):
                self.priorities[decision.job.index] = parts
        return started

    def _remember(self, job: Job, run_time: float) -> None:
        if self.estimator:
            self.estimator.observe(job, run_time)

    def _ask(self, arrived: list[Job], ended: list[Running]) -> list[Effect]:
        for job in arrived:
            if self.estimator:
                self.estimator.predict(job)
            self.cluster.enqueue(job)
        events = Events(
            arrived=arrived,
            ended=ended,
            lost=self._lost,
            disrupted=self.disrupted,
            only_corrected=self._only_corrected,
        )
        self._lost = []
        decisions = self._decide(self._view, events)
        if decisions is None:
            return []
        if not hasattr(decisions, "__iter__"):
            raise self._fault(f"returned {decisions!r}; yield decisions, or return a list of them")
        return list(map(self._apply, decisions))

    def _apply(self, decision: Decision) -> Effect:
        cluster = self.cluster
        if isinstance(decision, WakeAt):
            time: object = decision.time
            if not (isinstance(time, (float, Real)) and cluster.now <= decision.time < math.inf):
                raise self._fault(f"asked to be woken at {time!r}; give a time to come")
            return decision
        if isinstance(decision, (ShutDown, Boot)):
            self._switch(decision)
            return decision
        if not isinstance(decision, (Start, Promise, Reject)):
            raise self._fault(
                f"gave {decision!r}; expected Start, Reject, WakeAt, Promise, ShutDown or Boot"
            )
        job = decision.job
        if not isinstance(job, Job) or job not in cluster.queue:
            name = f"job {job.id}" if isinstance(job, Job) else repr(job)
            raise self._fault(f"decided on {name}, which is not a job in view.queue")
        if isinstance(decision, Start):
            return self._start(decision)
        if isinstance(decision, Reject):
            cluster.dequeue(job)
        return decision

    def _switch(self, decision: ShutDown | Boot) -> None:
        cluster, machine = self.cluster, self.cluster.allocator.machine
        if not (power := cluster.allocator.power):
            raise self._fault(
                f"gave {type(decision).__name__}, but no host has sleep states; "
                "give --boot-time, or the property sleep_pstates"
            )
        processors = as_processors(decision.processors, machine.size)
        names_none = isinstance(decision.processors, Sized) and len(decision.processors) == 0
        if not (names_none or (processors and processors <= machine.everything)):
            raise self._fault(f"gave {decision!r}; expected the numbers of processors")
        hosts = machine.whole_hosts(processors)
        if isinstance(decision, Boot):
            power.wake(hosts, cluster.now)
        elif cluster.is_protecting:
            raise self._fault("gave ShutDown inside view.protecting; give it after that block")
        elif refused := hosts - (power.unused(hosts) & power.can_sleep):
            raise self._fault(
                f"shut down processors {refused}, whose hosts are not idle or cannot sleep; "
                "choose among view.can_shut_down"
            )
        elif hosts:
            power.shut_down(hosts, cluster.now)
            cluster.follow_shutdowns()

    def _allocation(self, decision: Start) -> Allocation:
        job, given, cluster = decision.job, decision.processors, self.cluster
        if queue := decision.queue or None:
            self._check_queue(job, queue)
        if given is None:
            if allocation := cluster.choose(job, queue=queue):
                return allocation
            if queue:
                raise self._fault(
                    f"started job {job.id} in the queue {queue!r}, which has no room for "
                    "it now; ask view.place(job, queue=NAME) first"
                )
            raise self._fault(
                f"started job {job.id}, of size {job.size}, which does not fit in the "
                f"{len(self._view.free)} free processors; ask view.place(job) first"
            )
        processors = as_processors(given, cluster.allocator.machine.size)
        if len(processors) != job.size:
            raise self._fault(f"gave job {job.id} {given!r}; it needs {job.size} processor numbers")
        if allocation := cluster.admit(job, processors, queue):
            return allocation
        busy = processors - self._view.free
        cause = f"processors {busy}, which are not free" if busy else "what a limit forbids"
        raise self._fault(f"gave job {job.id} {cause}; choose with view.place(job)")

    def _check_queue(self, job: Job, queue: str) -> None:
        open_to_it = self.cluster.allocator.queues_for(job)
        if queue not in open_to_it:
            hint = f"it may run in {listing(open_to_it)}" if any(open_to_it) else "there is none"
            raise self._fault(
                f"started job {job.id} in the queue {queue!r}, but by --limits {hint}; "
                "name another, or none"
            )

    def _fault(self, message: str) -> PolicyError:
        return PolicyError(f"at time {self.cluster.now:.15g} the policy {message}")

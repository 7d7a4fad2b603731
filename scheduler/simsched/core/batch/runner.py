"""Turning an attempt into orders for the workers, and measuring what they did."""

import math
from collections.abc import Callable, Hashable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from simsched.base import units
from simsched.base.errors import located
from simsched.base.instants import same_instant
from simsched.base.processors import ProcessorSet, last_before
from simsched.base.rules import Spec
from simsched.core.batch.jobs import JobAttempt
from simsched.core.orders import Compute, Engine, FollowProfile, Order
from simsched.platform.machine import Machine
from simsched.platform.model import Host
from simsched.platform.topology import Topology

_SHORTEST_MEASURED = 1e-3  # seconds; a shorter job says nothing about its hosts' speed


class Penalty:
    """What a job's run time is multiplied by, given its processors."""

    def __init__(self, rule: str, topology: Topology) -> None:
        self._topology = topology
        formulas = {"linear": _linear, "exponential": _exponential}
        with located("--penalty"):
            self._at_distance: Callable[[int], float] = Spec.parse(rule).build(formulas)

    def __call__(self, processors: ProcessorSet) -> float:
        topology = self._topology
        return self._at_distance(topology.level(processors) - topology.best(len(processors)))

    def worst(self) -> float:
        return max(map(self._at_distance, range(max(1, self._topology.height))))


def _linear(factor: str) -> Callable[[int], float]:
    slope = units.number(factor)
    return lambda distance: 1 + distance * slope


def _exponential(factor: str) -> Callable[[int], float]:
    base = units.number.positive(factor)
    return lambda distance: base**distance


class ParallelPart(NamedTuple):
    """One worker's part in one parallel task."""

    host: int
    start: float
    end: float
    cores: float  # its mean work meanwhile, in cores at its nominal speed


class Stint(NamedTuple):
    """A part of an attempt in which its hosts had one amount of work to do, or none."""

    job: int
    attempt: int
    start: float
    finish: float
    work: float  # for each processor, in seconds at the reference speed


def may_lag(host: Host) -> bool:
    """Whether the host can fall behind its nominal speed."""
    return host.speed_profile is not None or host.slowdown != 1


class JobRunner:
    """A job does the same work on each of its hosts, so one exec stands for all that are alike."""

    def __init__(
        self, machine: Machine, reference_speed: float, engine: Engine, *, is_metered: bool
    ) -> None:
        self.parallel_parts: list[ParallelPart] = []  # only if it is metered
        self.stints: list[Stint] = []  # likewise
        self._machine = machine
        self._reference_speed = reference_speed
        self._engine = engine
        self._is_metered = is_metered
        self._host_of: list[Host] = [machine.hosts[host] for host in machine.host_of.tolist()]
        self._number_of = {host: number for number, host in enumerate(machine.hosts)}
        self._lagging = set(filter(may_lag, machine.hosts))
        self._kinds = {host: _kind(host) for host in machine.hosts}
        # A row is consecutive hosts of one kind. This is the first processor of each host's row.
        self._row_start: dict[Host, int] = {}
        for _, row in groupby(enumerate(machine.hosts), lambda pair: self._kinds[pair[1]]):
            numbers, hosts = zip(*row, strict=True)
            self._row_start |= dict.fromkeys(hosts, machine.firsts[numbers[0]])

    def first_host(self, attempt: JobAttempt) -> Host:
        return self._host_of[next(iter(attempt.allocation.processors))]

    def orders_for(self, attempt: JobAttempt, start: float) -> list[Order]:
        """For all the work that is left, from this time on.

        There is one exec on each kind of host that may lag, and one on the slowest of the others.
        """
        if profile := attempt.owner.record.profile:
            hosts = [self._host_of[number] for number in attempt.allocation.processors]
            penalty = attempt.penalty
            if attempt.owner.work:  # only a delay can go on from where it stopped
                start -= attempt.owner.work * penalty
            if same_instant(start, attempt.start):  # so that a free checkpoint changes no digit
                start = attempt.start
            return [FollowProfile(hosts[0], profile, hosts, start, penalty, self._is_metered)]
        lagging: dict[Hashable, Host] = {}
        slowest = None
        for host in self._one_host_of_each_row(attempt.allocation.processors):
            if host in self._lagging:
                lagging.setdefault(self._kinds[host], host)
            elif slowest is None or host.speed < slowest.speed:
                slowest = host
        return [
            Compute(host, start, start + self._nominal_seconds(attempt, host) * host.slowdown)
            for host in (*lagging.values(), slowest)
            if host
        ]

    def measure_ended(self, attempt: JobAttempt, order: Order, now: float) -> None:
        if isinstance(order, FollowProfile):
            self._note_parallel_parts(order, now, 1.0)
        elif order.host in self._lagging:
            self._note_pace(attempt, order.host, now, 1.0)

    def book_progress(self, attempt: JobAttempt, time: float, *, is_planned: bool) -> None:
        """It stops computing at this time. Add what it did to its own and its job's accounts.

        Before a planned stop, hosts that are ahead of the slowest do only as much as that one.
        """
        state = attempt.owner
        since = attempt.computes_since
        assert since is not None
        seconds = max(0.0, time - since)
        work = left = state.record.run_time - state.work
        if attempt.orders:
            work = self._work_so_far(attempt, time, seconds, left)
        if self._is_metered:
            self.note_pause(attempt, since)
            given = work if is_planned else left
            on_each = 0.0 if state.record.profile else given * attempt.penalty / attempt.rate
            self.stints.append(Stint(state.index, attempt.number, since, time, on_each))
        attempt.computes_since = None
        attempt.last_stop = time
        attempt.computing += seconds
        attempt.work_done += work
        state.work += work
        state.done += seconds * attempt.rate
        state.unsaved += seconds * attempt.job.size

    def note_pause(self, attempt: JobAttempt, finish: float) -> None:
        """It has been idle until this time."""
        start = max(attempt.start, attempt.last_stop)
        if self._is_metered and start < finish:
            self.stints.append(Stint(attempt.owner.index, attempt.number, start, finish, 0.0))

    def _work_so_far(self, attempt: JobAttempt, now: float, seconds: float, left: float) -> float:
        """That of the order that is furthest behind. For a parallel task, it is NaN."""
        least = left
        for order in attempt.orders:
            share = self._engine.share_done(order)
            if isinstance(order, FollowProfile):
                self._note_parallel_parts(order, now, share)
                return min(left, seconds / attempt.penalty)  # SimGrid knows no share of a delay
            if order.host in self._lagging:
                self._note_pace(attempt, order.host, now, share)
            # SimGrid's clock is rounded, so the nominal work is better if it is the same instant's.
            pace = order.host.speed / order.host.slowdown / self._reference_speed
            pace *= attempt.rate / attempt.penalty
            is_nominal = same_instant(share * left / pace, seconds)
            least = min(least, seconds * pace if is_nominal else share * left)
        return least

    def _nominal_seconds(self, attempt: JobAttempt, host: Host) -> float:
        """For the work that its job had left when it last began to compute."""
        left = (attempt.owner.record.run_time - attempt.owner.work) * attempt.penalty
        return left / attempt.rate * (self._reference_speed / host.speed)

    def _note_pace(self, attempt: JobAttempt, host: Host, now: float, share_done: float) -> None:
        """Of all the attempt's hosts that the exec on this one stands for."""
        assert attempt.computes_since is not None
        elapsed = now - attempt.computes_since
        if elapsed <= _SHORTEST_MEASURED:
            return
        pace = share_done * self._nominal_seconds(attempt, host) / elapsed
        used = np.flatnonzero(self._machine.per_host(attempt.allocation.processors))
        for number in used.tolist():
            if self._kinds[self._machine.hosts[number]] == self._kinds[host]:
                attempt.paces.append((number, pace))

    def _note_parallel_parts(self, order: FollowProfile, now: float, share_done: float) -> None:
        """`share_done` is that of the parallel task under way, if there is one."""
        for start, end, flops in self._engine.take_parallel_tasks(order):
            share = 1.0
            if math.isnan(end):
                end = now
                share = share_done
            for host, amount in zip(order.hosts, flops, strict=True):
                if amount and start < end:
                    cores = share * amount / host.speed / (end - start)
                    part = ParallelPart(self._number_of[host], start, end, cores)
                    self.parallel_parts.append(part)

    def _one_host_of_each_row(self, processors: ProcessorSet) -> list[Host]:
        hosts = []
        stop = self._machine.size
        while stop > 0 and (number := last_before(processors, stop)) >= 0:
            hosts.append(self._host_of[number])
            stop = self._row_start[hosts[-1]]
        return hosts[::-1]


def _kind(host: Host) -> Hashable:
    """The same for hosts that always compute at the same speed."""
    profile = host.speed_profile
    return host if profile and profile.is_random else (host.speed, host.slowdown, id(profile))

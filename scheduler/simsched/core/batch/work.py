"""Turning a job on some processors into orders for the workers."""

import math
from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from simsched.base.processors import ProcessorSet, last_before
from simsched.core.batch.jobs import ParallelPart
from simsched.core.orders import Compute, Order
from simsched.platform.machine import Machine
from simsched.platform.model import Host
from simsched.workload.batch.profiles import Delay, JobProfile

if TYPE_CHECKING:
    from simsched.engine.worker import Worker


def may_lag(host: Host) -> bool:
    """Whether the host can fall behind its nominal speed."""
    return host.speed_profile is not None or host.slowdown != 1


class Work:
    """A job does the same work on each of its hosts, so one exec stands for all that are alike."""

    def __init__(self, machine: Machine, reference_speed: float) -> None:
        self._machine = machine
        self._reference_speed = reference_speed
        self._host_of: list[Host] = [machine.hosts[host] for host in machine.host_of.tolist()]
        self._row_of = {host: row for row, host in enumerate(machine.hosts)}
        self._kinds = {host: _kind(host) for host in machine.hosts}
        # A row is consecutive hosts of one kind. This is the first processor of each host's row.
        self._row_start: dict[Host, int] = {}
        for _, row in groupby(enumerate(machine.hosts), lambda pair: self._kinds[pair[1]]):
            numbers, hosts = zip(*row, strict=True)
            self._row_start |= dict.fromkeys(hosts, machine.firsts[numbers[0]])

    def first_host(self, processors: ProcessorSet) -> Host:
        return self._host_of[next(iter(processors))]

    def execs(self, processors: ProcessorSet, start: float, run_time: float) -> list[Order]:
        """One exec on each kind of host that may lag, and one on the slowest of the others."""
        lagging: dict[Hashable, Host] = {}
        slowest = None
        for host in self._one_host_of_each_row(processors):
            if may_lag(host):
                lagging.setdefault(self._kinds[host], host)
            elif slowest is None or host.speed < slowest.speed:
                slowest = host
        return [
            Compute(host, start, start + self.nominal_seconds(host, run_time) * host.slowdown)
            for host in (*lagging.values(), slowest)
            if host
        ]

    def follow(
        self, profile: JobProfile, processors: ProcessorSet, start: float, penalty: float
    ) -> Order:
        hosts = [self._host_of[number] for number in processors]
        return FollowProfile(hosts[0], profile, hosts, start, penalty)

    def nominal_seconds(self, host: Host, run_time: float) -> float:
        return run_time * (self._reference_speed / host.speed)

    def hosts_like(self, host: Host, processors: ProcessorSet) -> list[int]:
        """The hosts of these processors that an exec on `host` stands for."""
        hosts, kinds = self._machine.hosts, self._kinds
        used = np.flatnonzero(self._machine.per_host(processors)).tolist()
        return [number for number in used if kinds[hosts[number]] == kinds[host]]

    def parts_of(
        self, order: "FollowProfile", now: float, share_done: float
    ) -> Iterator[ParallelPart]:
        """`share_done` is that of the parallel task under way, if there is one."""
        for start, end, flops in order.parallel_tasks:
            end, share = (now, share_done) if math.isnan(end) else (end, 1.0)
            for host, amount in zip(order.hosts, flops, strict=True):
                if amount and start < end:
                    yield (
                        self._row_of[host],
                        start,
                        end,
                        share * amount / host.speed / (end - start),
                    )

    def _one_host_of_each_row(self, processors: ProcessorSet) -> list[Host]:
        hosts, stop = [], self._machine.size
        while (number := last_before(processors, stop)) >= 0:
            hosts.append(self._host_of[number])
            stop = self._row_start[hosts[-1]]
        return hosts[::-1]


def _kind(host: Host) -> Hashable:
    """The same for hosts that always compute at the same speed."""
    profile = host.speed_profile
    return host if profile and profile.is_random else (host.speed, host.slowdown, id(profile))


class FollowProfile(Order):
    """A Batsim job: delays and parallel tasks, in turn."""

    profile: JobProfile
    hosts: list[Host]
    start: float
    penalty: float
    # The start, the end and each host's flops. The end is NaN while the task is under way.
    parallel_tasks: list[tuple[float, float, list[float]]] = msgspec.field(default_factory=list)

    def perform(self, worker: "Worker") -> float:
        if not self.profile.is_parallel:
            end = self.start + self.profile.seconds * self.penalty
            worker.sleep(end - worker.world.now())
            return worker.world.exact_time(end)
        for step in self.profile.steps():
            if isinstance(step, Delay):
                worker.sleep(step.seconds * self.penalty)
            else:
                flops, traffic = step.amounts(len(self.hosts))
                pairs = zip(flops, self.hosts, strict=True)
                flops = [amount * self.penalty * host.slowdown for amount, host in pairs]
                start = worker.world.exact_time()
                self.parallel_tasks.append((start, math.nan, flops))
                worker.parallel_task(self.hosts, flops, [size * self.penalty for size in traffic])
                self.parallel_tasks[-1] = start, worker.world.exact_time(), flops
        return worker.world.exact_time()

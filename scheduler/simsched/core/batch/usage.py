"""Memory, GPUs, queues and limits: the processors that they leave a job, and what it uses up."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache

import msgspec
import numpy as np

from simsched.base.processors import ProcessorSet, union
from simsched.base.tables import Column, Ints
from simsched.core.batch.limits import LimitTable, limits_of
from simsched.core.batch.loads import Demand, Load, LoadSteps
from simsched.core.batch.spread import (
    evenly,
    fits,
    has_a_shape,
    spread,
    spread_on_the_best,
    suitable_room,
)
from simsched.interface.batch import Job
from simsched.platform.limits import Limits, QueueLimits, of_architecture
from simsched.platform.machine import Machine
from simsched.workload.batch.jobs import JobRecord


def memory_can_run_out(
    machine: Machine, resources: Mapping[str, Column], jobs: Sequence[JobRecord]
) -> bool:
    """Whether a host could have processors left, and no memory for them."""
    if np.isinf(resources["memory"]).all():
        return False
    most = max((job.memory // job.size for job in jobs), default=0)
    return bool((machine.widths * most > resources["memory"]).any())


class Usage:
    """Turns memory, GPUs and limits into counters, and checks a job against their values.

    The counters are each host's jobs, memory, processors and GPUs, and one for each limit.
    """

    def __init__(
        self,
        machine: Machine,
        resources: Mapping[str, Column],
        limits: Limits,
        jobs: Sequence[JobRecord],
        *,
        always_counts_memory: bool = False,
    ) -> None:
        hosts = len(machine.hosts)
        self.pad = limits.pad
        self.job_counters: Ints = np.arange(hosts)
        self.memory_counters: Ints = hosts + self.job_counters
        self.processor_counters: Ints = 2 * hosts + self.job_counters
        self.size = 3 * hosts
        self._gpu_counters = self._new_counters(hosts * any(job.gpus for job in jobs))
        self._exclusive_counters = self._new_counters(hosts * any(j.is_exclusive for j in jobs))
        self._memory = np.minimum(resources["memory"], 2.0**62).astype(np.int64)
        self._machine = machine
        self._resources = resources
        self._has_memory = always_counts_memory or memory_can_run_out(machine, resources, jobs)
        self.queues = limits.queues or {"": QueueLimits(np.ones(hosts, bool))}
        listed = limits_of(limits, machine, sorted({job.group for job in jobs}))
        self._limits = LimitTable(listed, self._new_counters(len(listed)))
        self.eligible = cache(self._eligible)
        self._eligible_hosts = cache(self._hosts_for)

    def queues_for(self, job: Job) -> list[str]:
        named = job.queue and "" not in self.queues
        return [
            name
            for name, queue in self.queues.items()
            if (name == job.queue or not named) and job.requested <= queue.max_walltime
        ]

    def peers(self, job: Job, queue: str) -> Hashable:
        """The same for jobs that the same limits apply to."""
        return queue, job.architecture, self._limits.on(job, queue)

    def obstacle(self, job: Job, queue: str, free: ProcessorSet, load: Load) -> str:
        """The first limit that keeps the job from these processors, or nothing."""
        eligible = self.eligible(queue, job.architecture)
        allowances = self._limits.on(job, queue)
        if reason := allowances.reached(job, eligible, load):
            return reason
        free = self._on_open_hosts(job, free & eligible, load)
        allowed = allowances.within(job, free, load)
        if allowed.count < job.size:
            return "cpus"
        if self._has_memory and job.memory:
            if allowed == free:
                served = self._memory_allows(job, free, load).sum()
            else:
                served = len(self.room(job, queue, free, load))
            if served < job.size:
                return "memory"
        return ""

    def reason(self, job: Job, queue: str, free: ProcessorSet, load: Load) -> str:
        """The `obstacle`, or else what of the job's shape is in its way."""
        if (obstacle := self.obstacle(job, queue, free, load)) or not has_a_shape(job):
            return obstacle
        room = self.room(job, queue, free, load)
        if self.shaped(job, room, load):
            return ""
        without_gpus = msgspec.structs.replace(job, gpus=0)
        return "gpus" if job.gpus and self.shaped(without_gpus, room, load) else "nodes"

    def shaped(
        self, job: Job, room: ProcessorSet, load: Load, order: Ints | None = None
    ) -> ProcessorSet:
        """Just enough of the processors, on hosts that suit the job's GPUs and nodes; or none.

        The hosts are tried in this order, or else by their numbers.
        """
        machine = self._machine
        free_gpus = self._free_gpus(job, load)
        if order is None:
            counts = spread(job, machine.per_host(room), free_gpus)
        else:
            counts = spread_on_the_best(job, machine.per_host(room), free_gpus, order)
        return union((room & machine.on_host(h)).lowest(n) for h, n in (counts or {}).items())

    def suitable(self, job: Job, room: ProcessorSet, load: Load, hosts: int) -> ProcessorSet:
        """The processors to choose among, for a job with a shape that lies on this many hosts."""
        counts = suitable_room(job, self._machine.per_host(room), self._free_gpus(job, load), hosts)
        return self._machine.lowest_on_each(room, counts)

    def suits(self, job: Job, processors: ProcessorSet, load: Load) -> bool:
        return fits(job, self._machine.per_host(processors), self._free_gpus(job, load))

    def _free_gpus(self, job: Job, load: Load) -> Ints:
        gpus: Ints = self._resources["gpus"]
        return gpus - load[self._gpu_counters] if job.gpus else gpus

    def shortages(self, job: Job, queue: str, steps: LoadSteps) -> Callable[[int, int], int] | None:
        """A quick test of a stretch of steps, for jobs that more than processors can hold back.

        It gives the last step from which the rest of the stretch surely has too little, or -1.
        """
        each = int(job.memory // job.size) if self._has_memory else 0
        eligible = self.eligible(queue, job.architecture)
        everywhere = self._eligible_hosts(queue, job.architecture)
        counters, ceilings = self._limits.on(job, queue).left_to_others(job, eligible)
        if not each and not len(counters):
            return None

        def last_shortage(first: int, stop: int) -> int:
            hosts = everywhere
            seen = stop
            stride = 1
            room: Ints = self._machine.widths[hosts]
            while seen > first:
                step = max(first, seen - stride)
                short = np.logical_or.reduce(steps.latest_first(step, seen, counters) > ceilings, 1)
                if each:
                    used = steps.latest_first(step, seen, self.processor_counters[hosts])
                    spare = self._memory[hosts] - steps.latest_first(
                        step, seen, self.memory_counters[hosts]
                    )
                    rooms = np.minimum(
                        np.minimum(self._machine.widths[hosts] - used, spare // each), room
                    )
                    rooms = np.minimum.accumulate(rooms) if seen - step > 1 else rooms
                    short |= rooms.sum(axis=1) < job.size
                    hosts = hosts[rooms[-1] > 0]
                    room = rooms[-1][rooms[-1] > 0]
                if short[at := int(short.argmax())]:
                    return seen - 1 - at
                seen = step
                stride = max(4 * stride, 2000 // len(hosts))
            return -1

        return last_shortage

    def why_never(self, job: Job, idle: Load) -> str | None:
        if job.queue and "" not in self.queues and job.queue not in self.queues:
            return f"there is no queue {job.queue!r}"
        if not (queues := self.queues_for(job)):
            own = [self.queues[job.queue]] if job.queue in self.queues else self.queues.values()
            most = max(queue.max_walltime for queue in own)
            lengths = f"{job.requested:g} s against {most:g}"
            return f"its walltime is over max_walltime, or MaxTime: {lengths}"
        reasons = {name: self.reason(job, name, self._machine.everything, idle) for name in queues}
        if not all(reasons.values()):
            return None
        each = (f"{why} in queue {name}" if name else why for name, why in reasons.items())
        return f"even the empty machine has too little: {', '.join(each)}"

    def room(self, job: Job, queue: str, free: ProcessorSet, load: Load) -> ProcessorSet:
        """The free processors, less those that the job could not use. Any of the rest will do."""
        free = self._on_open_hosts(job, free & self.eligible(queue, job.architecture), load)
        return self._limits.on(job, queue).within(job, self.within_memory(job, free, load), load)

    def _on_open_hosts(self, job: Job, free: ProcessorSet, load: Load) -> ProcessorSet:
        """An exclusive job shares its hosts with none, even where it leaves processors free."""
        if not len(self._exclusive_counters):
            return free
        in_the_way = load[self.job_counters if job.is_exclusive else self._exclusive_counters]
        return free - self._machine.on_hosts(np.flatnonzero(in_the_way))

    def within_memory(self, job: Job, free: ProcessorSet, load: Load) -> ProcessorSet:
        if not (self._has_memory and job.memory):
            return free
        return self._machine.lowest_on_each(free, self._memory_allows(job, free, load))

    def demand(self, job: Job, processors: ProcessorSet, queue: str) -> Demand:
        counts = self._machine.per_host(processors)
        hosts = np.flatnonzero(counts)
        each = int(job.memory // job.size)
        parts = [
            (self.job_counters[hosts], np.ones(len(hosts), np.int64)),
            (self.memory_counters[hosts], counts[hosts] * each),
            (self.processor_counters[hosts], counts[hosts]),
            self._limits.on(job, queue).demand(job, processors),
        ]
        if job.gpus:
            parts.append((self._gpu_counters[hosts], evenly(job.gpus, len(hosts))))
        if job.is_exclusive:
            parts.append((self._exclusive_counters[hosts], np.ones(len(hosts), np.int64)))
        counters, amounts = zip(*parts, strict=True)
        return Demand(np.concatenate(counters), np.concatenate(amounts))

    def _memory_allows(self, job: Job, free: ProcessorSet, load: Load) -> Ints:
        """For each host, how many of its free processors its memory can serve."""
        counts = self._machine.per_host(free)
        hosts = np.flatnonzero(counts)
        spare = self._memory[hosts] - load[self.memory_counters[hosts]]
        counts[hosts] = np.clip(spare // max(1, int(job.memory // job.size)), 0, counts[hosts])
        return counts

    def _eligible(self, queue: str, architecture: str) -> ProcessorSet:
        return self._machine.on_hosts(self._eligible_hosts(queue, architecture))

    def _hosts_for(self, queue: str, architecture: str) -> Ints:
        return np.flatnonzero(
            self.queues[queue].hosts & of_architecture(self._resources, architecture)
        )

    def _new_counters(self, count: int) -> Ints:
        self.size += count
        return np.arange(self.size - count, self.size)

"""Memory, GPUs, queues and caps: which processors they leave to a job, and what the job uses up."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import msgspec
import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.processors import ProcessorSet, from_flags, union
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
from simsched.platform.limits import Cap, Limits, QueueLimits, of_architecture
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
    """Turns memory, queues and caps into counters, and checks a job against their values.

    The counters are each host's jobs, memory, processors and GPUs, and queues' and caps' totals.
    """

    def __init__(
        self,
        machine: Machine,
        resources: Mapping[str, Column],
        limits: Limits,
        jobs: Sequence[JobRecord],
        reserving: bool = False,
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
        self._machine, self._resources = machine, resources
        self._has_memory = reserving or memory_can_run_out(machine, resources, jobs)
        self.queues = limits.queues or {"": QueueLimits(np.ones(hosts, bool))}
        self._queue_counters = {name: self._new_counters(3) for name in self.queues}
        self._caps: dict[str, list[tuple[Cap, ProcessorSet, Ints]]] = {
            group: [
                (cap, from_flags(cap.hosts[machine.host_of]), self._new_counters(2)) for cap in caps
            ]
            for group in sorted({job.group for job in jobs})
            if (caps := limits.caps_on(group))
        }
        self.eligible = cache(self._eligible)
        self._eligible_hosts = cache(self._hosts_for)

    def queues_for(self, job: Job) -> list[str]:
        named = job.queue and "" not in self.queues
        return [
            name
            for name, queue in self.queues.items()
            if (name == job.queue or not named) and job.requested <= queue.max_walltime
        ]

    def peers(self, job: Job, queue: str) -> tuple[str, str, str]:
        """The same for jobs that the same limits apply to."""
        return queue, job.architecture, job.group if job.group in self._caps else ""

    def obstacle(self, job: Job, queue: str, free: ProcessorSet, load: Load) -> str:
        """The first limit that keeps the job from these processors, or nothing."""
        eligible = self.eligible(queue, job.architecture)
        capped = job.group in self._caps and self._within_caps(job, eligible, load) != eligible
        if capped and len(eligible) >= job.size:
            for reason, with_memory in (("group cpus", False), ("group memory", True)):
                if len(self._within_caps(job, eligible, load, with_memory)) < job.size:
                    return reason
        limits = self.queues[queue]
        ceilings = (limits.max_running, limits.max_cpus, limits.max_memory)
        if min(ceilings) < math.inf:
            totals = load[self._queue_counters[queue]] + (1, job.size, round(job.memory))
            for name, total, ceiling in zip(
                ("running", "cpus", "memory"), totals, ceilings, strict=True
            ):
                if total > ceiling:
                    return f"queue {name}"
        free = self._on_open_hosts(job, free & eligible, load)
        allowed = self._within_caps(job, free, load)
        if len(allowed) < job.size:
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
        machine, free_gpus = self._machine, self._free_gpus(job, load)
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
        everywhere = self._eligible_hosts(queue, job.architecture)
        counters, ceilings = self._ceilings(job, queue)
        if not each and not len(counters):
            return None

        def last_shortage(first: int, stop: int) -> int:
            hosts, seen, stride = everywhere, stop, 1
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
                    hosts, room = hosts[rooms[-1] > 0], rooms[-1][rooms[-1] > 0]
                if short[at := int(short.argmax())]:
                    return seen - 1 - at
                seen, stride = step, max(4 * stride, 2000 // len(hosts))
            return -1

        return last_shortage

    def _ceilings(self, job: Job, queue: str) -> tuple[Ints, Column]:
        """The allowances that all of the job counts against, and the most that others may use."""
        limits, eligible = self.queues[queue], self.eligible(queue, job.architecture)
        totals = (
            limits.max_running - 1,
            limits.max_cpus - job.size,
            limits.max_memory - round(job.memory),
        )
        pairs = list(zip(self._queue_counters[queue], totals, strict=True))
        for cap, capped, (cpus, memory) in self._caps.get(job.group, ()):
            if eligible <= capped:
                pairs += [(cpus, cap.cpus - job.size), (memory, cap.memory - round(job.memory))]
        finite = [pair for pair in pairs if pair[1] < math.inf]
        counters = np.array([counter for counter, _ in finite], int)
        return counters, np.array([top for _, top in finite])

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
        return self._within_caps(job, self.within_memory(job, free, load), load)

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
        hosts, each = np.flatnonzero(counts), int(job.memory // job.size)
        parts = [
            (self.job_counters[hosts], np.ones(len(hosts), np.int64)),
            (self.memory_counters[hosts], counts[hosts] * each),
            (self.processor_counters[hosts], counts[hosts]),
            *self._allowances(job, processors, queue),
        ]
        if job.gpus:
            parts.append((self._gpu_counters[hosts], evenly(job.gpus, len(hosts))))
        if job.is_exclusive:
            parts.append((self._exclusive_counters[hosts], np.ones(len(hosts), np.int64)))
        counters, amounts = zip(*parts, strict=True)
        return Demand(np.concatenate(counters), np.concatenate(amounts))

    def _allowances(
        self, job: Job, processors: ProcessorSet, queue: str
    ) -> Iterator[tuple[Ints, Ints]]:
        if queue in self.queues:
            yield self._queue_counters[queue], np.array([1, job.size, round(job.memory)])
        for _, capped, counters in self._caps.get(job.group, ()):
            count = len(processors & capped)
            yield counters, np.array([count, count * round(job.memory) // job.size])

    def _memory_allows(self, job: Job, free: ProcessorSet, load: Load) -> Ints:
        """For each host, how many of its free processors its memory can serve."""
        counts = self._machine.per_host(free)
        hosts = np.flatnonzero(counts)
        spare = self._memory[hosts] - load[self.memory_counters[hosts]]
        counts[hosts] = np.clip(spare // max(1, int(job.memory // job.size)), 0, counts[hosts])
        return counts

    def _within_caps(
        self, job: Job, free: ProcessorSet, load: Load, with_memory: bool = True
    ) -> ProcessorSet:
        for cap, capped, counters in self._caps.get(job.group, ()):
            cpus, memory = load[counters].tolist()
            room = cap.cpus - cpus
            if with_memory and job.memory and cap.memory < math.inf:
                room = min(room, int(cap.memory - memory) * job.size // round(job.memory))
            if room < job.size:
                free = (free - capped) | (free & capped).lowest(int(room))
        return free

    def _eligible(self, queue: str, architecture: str) -> ProcessorSet:
        return self._machine.on_hosts(self._eligible_hosts(queue, architecture))

    def _hosts_for(self, queue: str, architecture: str) -> Ints:
        return np.flatnonzero(
            self.queues[queue].hosts & of_architecture(self._resources, architecture)
        )

    def _new_counters(self, count: int) -> Ints:
        self.size += count
        return np.arange(self.size - count, self.size)

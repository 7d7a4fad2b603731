"""Where the running jobs of a queue file are. Limits count them, but do not stop them."""

import re

import numpy as np

from simsched.common.errors import choices_hint
from simsched.common.processors import lowest_bits, span
from simsched.platform.machine import Machine
from simsched.policy.batch.allocator import Allocation
from simsched.policy.batch.availability import Hold
from simsched.policy.batch.interface import Job, job_of
from simsched.policy.batch.ledger import Ledger
from simsched.results.ranges import RANGES, bits_of
from simsched.workload.batch.table import QueueEntry


class RunningJobs:
    def __init__(self, machine: Machine, ledger: Ledger, now: float) -> None:
        self._machine, self._ledger, self._now = machine, ledger, now
        self._free = machine.everything
        self._load = np.zeros(ledger.size, np.int64)
        self._hosts = {host.name: index for index, host in enumerate(machine.hosts)}

    def holds(self, entries: list[QueueEntry]) -> list[Hold]:
        def freedom(entry: QueueEntry) -> tuple[bool, bool, bool, bool]:
            exact = entry.row.text("allocated_resources")
            hosts = {} if exact else self._named(entry)
            return (
                not exact,
                not hosts,
                len(hosts) > 1 and not all(hosts.values()),
                not entry.job.queue,
            )

        holds = map(self._hold, sorted(entries, key=freedom))
        return [hold for hold in holds if hold.end > self._now]

    def _hold(self, entry: QueueEntry) -> Hold:
        job, ledger = job_of(entry.job, 0), self._ledger
        if entry.start > self._now:
            raise entry.row.fault(f"job {job.id} is running, yet starts after --now; correct one")
        named = job.queue and "" not in ledger.queues
        if named and job.queue not in ledger.queues:
            raise entry.row.fault(
                f"no queue {job.queue!r}; {choices_hint(job.queue, ledger.queues)}"
            )
        queues, stated = [job.queue] if named else list(ledger.queues), self._stated(entry, job)
        for queue in queues:
            eligible = ledger.eligible(queue, job.architecture)
            if stated is None:
                bits = lowest_bits(
                    ledger.within_memory(job, self._free & eligible, self._load), job.size
                )
            else:
                bits = stated if stated & eligible == stated or queue == queues[-1] else 0
            if bits.bit_count() == job.size and bits & self._free == bits:
                break
        else:
            raise entry.row.fault(
                f"running job {job.id} does not fit beside the other running jobs; "
                "check its cpus, memory and hosts against the platform"
            )
        demand = ledger.demand(job, bits, queue)
        self._free ^= bits
        self._load[demand.counters] += demand.amounts
        end = max(entry.start + job.estimate, self._now) + ledger.pad
        return Hold(self._now, end, Allocation(bits, queue, demand))

    def _stated(self, entry: QueueEntry, job: Job) -> int | None:
        """Hosts with no count share the job's other CPUs as evenly as their room allows."""
        if exact := entry.row.text("allocated_resources"):
            if not RANGES.fullmatch(exact):
                raise entry.row.fault(f"cannot read {exact!r}; expected processors, as in 0-3 7")
            return bits_of(exact)
        if not (counts := self._named(entry)):
            return None
        room = self._machine.per_host(self._free)
        open_hosts = sorted((host for host in counts if not counts[host]), key=room.__getitem__)
        for position, host in enumerate(open_hosts):
            left = max(0, job.size - sum(counts.values()))
            counts[host] = min(int(room[host]), left // (len(open_hosts) - position))
        firsts = self._machine.firsts
        return sum(
            lowest_bits(self._free & span(firsts[h], firsts[h + 1]), n) for h, n in counts.items()
        )

    def _named(self, entry: QueueEntry) -> dict[int, int]:
        """The CPUs on each host that the row names, or 0 where it does not say."""
        cell, counts = entry.row.text("hosts").removeprefix("'"), dict[int, int]()
        for word in [cell] if cell in self._hosts else re.findall(r"[^\s,;+]+", cell):
            match = None if word in self._hosts else re.fullmatch(r"(.+):(\d+)", word)
            name, count = (match[1], int(match[2])) if match else (word, 0)
            if name not in self._hosts:
                raise entry.row.fault(
                    f"no worker is named {name!r}; {choices_hint(name, self._hosts)}"
                )
            counts[self._hosts[name]] = counts.get(self._hosts[name], 0) + count
        return counts

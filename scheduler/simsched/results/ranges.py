"""Reading processor ranges, such as `0-3 7`, back from a table."""

import re

import numpy as np

from simsched.base.processors import ProcessorSet
from simsched.base.tables import Column, Ints, Table

RANGES = re.compile(r"(\d{1,8}(-\d{1,8})?([ ,]+|$))*")


def firsts_of(hosts: Table) -> Ints:
    """From hosts.csv: the first processor of each host, and then one past the last."""
    ranges = Ranges(hosts["processors"])
    return np.append(ranges.first, ranges.last[-1] + 1)


def hosts_with(processors: ProcessorSet, firsts: Ints) -> list[int]:
    """The rows of the hosts that have any of these processors."""
    hosts: dict[int, None] = {}
    for run in processors.runs():
        first, last = firsts.searchsorted([run.start, run.stop - 1], "right") - 1
        hosts |= dict.fromkeys(range(first, last + 1))
    return list(hosts)


class Ranges:
    """The runs of all jobs, end to end. Those of job j begin at `offsets[j]`."""

    def __init__(self, allocations: Column) -> None:
        self.counts = np.array([text.count(" ") + 1 for text in allocations], np.int64)
        self.offsets = np.cumsum(self.counts) - self.counts
        # Each number is read with the dash before it, if any, as its sign.
        numbers = np.fromstring(" ".join(allocations).replace("-", " -"), np.int64, sep=" ")
        begins = numbers >= 0
        self.first, self.last = numbers[begins], np.abs(numbers[np.roll(begins, -1)])

    def on_hosts(self, firsts: Ints) -> tuple[Ints, Ints, Ints]:
        """For each host that a run touches: the job, the host, and how many processors it has.

        `firsts` has the first processor of each host, and then one past the last. Processors
        outside these hosts are left out.
        """
        inside = np.flatnonzero((self.last >= firsts[0]) & (self.first < firsts[-1]))
        first = self.first[inside].clip(firsts[0])
        stop = (self.last[inside] + 1).clip(0, firsts[-1])
        low = np.searchsorted(firsts, first, "right") - 1
        touched = np.searchsorted(firsts, stop) - low
        run = np.repeat(np.arange(len(inside)), touched)
        host = np.arange(len(run)) + (low - (np.cumsum(touched) - touched))[run]
        count = np.minimum(stop[run], firsts[host + 1]) - np.maximum(first[run], firsts[host])
        job = np.repeat(np.arange(len(self.counts)), self.counts)
        return job[inside][run], host, count

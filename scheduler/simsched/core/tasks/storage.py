"""What each task reads, and which hosts have it already."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simsched.base.columns import Column
from simsched.core.tasks.estimates import MASTER, Estimates
from simsched.workload.tasks.model import Graph


class File(NamedTuple):
    name: str | int  # bytes with no name have the number of the one task that reads them
    writer: int  # a task, or MASTER
    size: float


Input = tuple[float, int, list[File]]  # when it can leave, the host that it leaves, and its files


def files_by_writer(graph: Graph, task: int, *, named: bool) -> dict[int, list[File]]:
    """What the task reads. Unless `named`, all that one writer sends it counts as one file."""
    record = graph.tasks[task]
    inputs = {}
    named_by_writer: dict[str, list[tuple[str, float]]] = {}
    for name, writer_id, size in record.files:
        if named and size:
            named_by_writer.setdefault(writer_id, []).append((name, size))
    for writer, total in (*graph.predecessors[task], (MASTER, record.input_bytes)):
        if total:
            parts = named_by_writer.get("" if writer == MASTER else graph.tasks[writer].id, [])
            inputs[writer] = [File(name, writer, size) for name, size in parts]
            rest = total - sum(size for _, size in parts)
            if not parts or rest >= 1:
                inputs[writer].append(File(task, writer, rest))
    return inputs


class Copies:
    """The files that hosts have fetched and kept, or are fetching. Without reuse there are none."""

    def __init__(self, graph: Graph, estimates: Estimates, hosts: int, *, reuse: bool) -> None:
        self.reuse = reuse
        self._graph, self._estimates, self._hosts = graph, estimates, hosts
        self._arrivals: dict[File, dict[int, float]] = {}  # when each host has it, or expects to

    def read_by(self, task: int) -> dict[int, list[File]]:
        return files_by_writer(self._graph, task, named=self.reuse)

    def add(self, files: Iterable[File], host: int, arrival: float) -> None:
        if self.reuse:
            for file in files:
                self._arrivals.setdefault(file, {})[host] = arrival

    def expect(self, wanted: Input, host: int) -> list[File]:
        """The host sends for those of the files that it lacks, and they are returned."""
        time, source, files = wanted
        if source == host or not self.reuse:
            return []
        lacking = [file for file in files if host not in self._arrivals.get(file, ())]
        if lacking:
            seconds = self._estimates.transfer_time(source, host, sum(f.size for f in lacking))
            self.add(lacking, host, time + seconds)
        return lacking

    def forget(self, files: Iterable[File], host: int) -> None:
        for file in files:
            self._arrivals.get(file, {}).pop(host, None)

    def bytes_lacking(self, source: int, files: list[File]) -> Column:
        """For each host."""
        lacking = np.zeros(self._hosts)
        for file in files:
            sizes = np.full(self._hosts, file.size)
            if file in self._arrivals:
                sizes[list(self._arrivals[file])] = 0
            lacking += sizes
        if source != MASTER:
            lacking[source] = 0
        return lacking

    def arrivals(self, inputs: Iterable[Input], since: float = 0.0) -> Column:
        """When each host would have all these inputs. Every time here counts from `since`."""
        latest = np.zeros(self._hosts)
        for time, source, files in inputs:
            fetched = self._estimates.arrivals(time, source, self.bytes_lacking(source, files))
            latest = np.maximum(latest, fetched)
            for file in files:
                if known := self._arrivals.get(file):
                    hosts, times = list(known), np.array(list(known.values())) - since
                    latest[hosts] = np.maximum(latest[hosts], times)
        return latest

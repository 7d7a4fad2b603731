"""The workers' side of a job: the map output on their disks, and how a reduce fetches it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from simsched.platform.model import Host


class MapOutputs:
    """Everyone sees this at once. The workers' actors only read it."""

    def __init__(self, hosts: list[Host]) -> None:
        self.hosts = hosts
        self.written: dict[int, list[int]] = {}  # each worker's maps, in order
        self.lost: Counter[int] = Counter()  # how many of those, from the first, are destroyed
        self.count = 0
        self._held: set[int] = set()

    def publish(self, task: int, worker: int) -> bool:
        """Only one copy of a map's output counts. True if this is it."""
        if task in self._held:
            return False
        self._held.add(task)
        self.written.setdefault(worker, []).append(task)
        self.count += 1
        return True

    def held_by(self, worker: int) -> list[int]:
        return self.written.get(worker, [])[self.lost[worker] :]

    def lose(self, worker: int) -> list[int]:
        tasks = self.held_by(worker)
        self.lost[worker] += len(tasks)
        self._held.difference_update(tasks)
        return tasks


class Shuffle:
    """What one reduce has fetched so far. It belongs to the worker, and the master reads it."""

    def __init__(self, outputs: MapOutputs, sizes: Sequence[float]) -> None:
        """`sizes` are the bytes that each map has for this reduce."""
        self.has = bytearray(len(sizes))  # a flag for each map
        self.maps = 0
        self.bytes = 0.0
        self.is_abandoned = False  # the master's word that the attempt is cancelled
        self.must_report = False  # its word that it sleeps, and must be woken by any progress
        self.next_source = 0  # where the pass goes on, if it has stopped for that
        self._outputs, self._sizes = outputs, sizes
        self._seen: dict[int, int] = {}  # how many of each worker's maps

    def is_complete(self) -> bool:
        return self.maps == len(self._sizes)

    def has_seen_everything(self) -> bool:
        return sum(self._seen.values()) == self._outputs.count

    def transfers_of_a_pass(self) -> Iterator[tuple[Host, float]]:
        """From each worker in turn, all that is new. Each must have ended before the next."""
        written, seen = self._outputs.written, self._seen
        first, self.next_source = self.next_source, 0
        self.must_report = False
        for source in range(first, len(self._outputs.hosts)):
            if len(written.get(source, ())) > seen.get(source, 0) and not self.is_abandoned:
                yield from self._fetch_from(source)
                if self.must_report:
                    self.next_source = source + 1
                    return

    def _fetch_from(self, source: int) -> Iterator[tuple[Host, float]]:
        outputs = self._outputs
        written = outputs.written[source]
        first = max(self._seen.get(source, 0), outputs.lost.get(source, 0))
        self._seen[source] = len(written)
        new = [task for task in written[first:] if not self.has[task]]
        if size := sum([self._sizes[task] for task in new]):
            yield outputs.hosts[source], size
            self.bytes += size
        if outputs.lost.get(source, 0) <= first:  # the source has not failed meanwhile
            self.maps += len(new)
            for task in new:
                self.has[task] = True

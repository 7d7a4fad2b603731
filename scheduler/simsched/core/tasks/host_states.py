"""What the master knows about its workers: what each has, and what it has been given."""

from collections.abc import Iterator, Mapping
from operator import add, sub

import msgspec
import numpy as np

from simsched.base.columns import Column
from simsched.core.tasks.estimates import MASTER
from simsched.core.tasks.forecast import Forecast
from simsched.core.tasks.gpus import WHOLE, free_gpus, largest_request
from simsched.core.tasks.matching import Kind, Matcher, Offer, capacity_of
from simsched.core.tasks.sleep import SleepingHosts
from simsched.core.tasks.storage import Copies, Input
from simsched.workload.tasks.model import Graph, Implementation, Need


class Assignment(msgspec.Struct, eq=False, gc=False):
    task: int
    host: int
    implementation: Implementation
    need: Need
    time: float
    boot_wait: float = 0.0  # from that time until its host is up
    preferred_gpu: int | None = None  # for a share, if the score picked one
    start: float | None = None
    gpus: tuple[int, ...] = ()  # those that it holds, once it has started

    @property
    def gpu_milli(self) -> int:
        return int(self.need[1])


class HostStates:
    """Amounts have a row for each of HELD and a column for each host, and count as a need does."""

    def __init__(
        self,
        graph: Graph,
        resources: Mapping[str, Column],
        copies: Copies,
        master: int,
        sleep: SleepingHosts | None = None,
    ) -> None:
        """`master` is the worker that shares the master's host, or else MASTER."""
        self.now = graph.origin
        self.resources, self.copies, self.sleep = resources, copies, sleep
        self.capacity = capacity_of(resources)
        self.matcher = Matcher(resources, self.capacity)
        self.size = len(resources["name"])
        self.task_counts = np.zeros(self.size)
        self.tasks_without_cpu = np.zeros(self.size)
        self.tasks_without_memory = np.zeros(self.size)
        self.ran_on = {MASTER: master}  # where each output lies
        self._given: list[dict[Assignment, None]] = [{} for _ in range(self.size)]
        self._given_gpus: list[dict[Assignment, None]] = [{} for _ in range(self.size)]
        self._committed = [[0.0] * len(self.capacity) for _ in range(self.size)]

        # These are worked out when they are asked for, and only for the hosts that have changed.
        self._left = self.capacity.copy()
        self._left_is_stale: set[int] = set()
        self._free_gpus = np.zeros((self.size, 1), int)
        self._largest_gpu_request = np.zeros(self.size)
        self._gpus_are_stale = set(np.flatnonzero(self.capacity[1]).tolist())
        self._forecast = Forecast(self.capacity)
        self._forecast_is_stale = set(range(self.size))

    def resize(self, host: int, capacity: list[float]) -> None:
        self.capacity[:, host] = capacity
        self.matcher = Matcher(self.resources, self.capacity)
        self._left_is_stale.add(host)
        self._gpus_are_stale.add(host)
        self._forecast, self._forecast_is_stale = Forecast(self.capacity), set(range(self.size))

    def give(self, assignment: Assignment) -> None:
        host = assignment.host
        self._given[host][assignment] = None
        if self.sleep:
            assignment.boot_wait = self.sleep.allocate(host, self.now)
        self._committed[host] = list(map(add, self._committed[host], assignment.need))
        if assignment.need[1]:
            self._given_gpus[host][assignment] = None
            self._gpus_are_stale.add(host)
        self._count(assignment, 1)
        if host not in self._forecast_is_stale:
            self._predict(assignment)

    def withdraw(self, assignment: Assignment, now: float) -> None:
        host = assignment.host
        del self._given[host][assignment]
        if self.sleep and not self._given[host]:
            self.sleep.release(host, now)
        self._committed[host] = list(map(sub, self._committed[host], assignment.need))
        if assignment.need[1]:
            del self._given_gpus[host][assignment]
            self._gpus_are_stale.add(host)
        self._count(assignment, -1)
        self._forecast_is_stale.add(host)

    def left(self) -> Column:
        """What each host's tasks leave of its capacity. It is negative if some must queue."""
        while self._left_is_stale:
            host = self._left_is_stale.pop()
            self._left[:, host] = self.capacity[:, host] - self._committed[host]
        return self._left

    def free_gpus(self) -> Column:
        """The free thousandths of each GPU, in a row for each host. A GPU that it lacks has 0."""
        while self._gpus_are_stale:
            host = self._gpus_are_stale.pop()
            count = int(self.capacity[1, host]) // WHOLE
            if (more := count - self._free_gpus.shape[1]) > 0:
                self._free_gpus = np.pad(self._free_gpus, [(0, 0), (0, more)])
            free = free_gpus(count, self._given_gpus[host])
            self._free_gpus[host] = 0
            if free is None:  # a task waits for a GPU, and any other would wait behind it
                self._largest_gpu_request[host] = -1
            else:
                self._free_gpus[host, :count] = free
                self._largest_gpu_request[host] = largest_request(free)
        return self._free_gpus

    def has_a_free_core(self) -> bool:
        return bool(self.left()[0].max() > 0)

    def can_start(self, offer: Offer) -> Column:
        self.free_gpus()
        enough = np.logical_and.reduce(offer.need <= self.left())
        fits: Column = enough & (offer.need[1] <= self._largest_gpu_request)
        return fits

    def with_room(self, kind: Kind) -> Column:
        """The hosts that could start such a task now."""
        offer = self.matcher.offer(kind)
        return np.flatnonzero(offer.able & self.can_start(offer))

    def by_preference(self, kind: Kind, rows: Column) -> Iterator[Column]:
        """The choices to offer a score, in turn. Each has more hosts that must boot first."""
        if not self.sleep:
            return iter([rows])
        return self.sleep.by_preference(rows, self.can_start(self.matcher.offer(kind))[rows])

    def boot_waits(self) -> Column:
        return self.sleep.boot_waits(self.now) if self.sleep else np.zeros(self.size)

    def inputs(self, task: int, time: float = 0.0) -> list[Input]:
        """All that a ready task reads, as if it were sent for at this time."""
        read = self.copies.read_by(task)
        return [(time, self.ran_on[writer], files) for writer, files in read.items()]

    def queue_times(self, kind: Kind) -> Column:
        while self._forecast_is_stale:
            host = self._forecast_is_stale.pop()
            self._forecast.clear(host)
            for assignment in self._given[host]:
                self._predict(assignment)
        starts = np.array([self._forecast.starts(requires.need) for requires in kind])
        chosen = starts[self.matcher.offer(kind).choice, self.resources["index"]]
        waits: Column = np.maximum(self.boot_waits(), chosen - self.now)
        return waits

    def _count(self, assignment: Assignment, change: int) -> None:
        host, requires = assignment.host, assignment.implementation.requires
        self.task_counts[host] = len(self._given[host])
        if not requires.asks_for_cpu:
            self.tasks_without_cpu[host] += change
        if not requires.memory:
            self.tasks_without_memory[host] += change
        self._left_is_stale.add(host)

    def _predict(self, given: Assignment) -> None:
        host, start = given.host, given.start
        if start is None:
            inputs = self.inputs(given.task)
            up = given.time + given.boot_wait
            fetch = self.copies.arrivals(inputs, up)[host] if inputs else 0
            start = max(self.now, up + fetch, self._forecast.start(host, given.need))
        length = given.implementation.flops_per_core / self.resources["speed"][host]
        self._forecast.book(host, given.need, start, start + length)

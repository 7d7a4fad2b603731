"""The scores of Weng et al., USENIX ATC'23. They prefer the highest, so they are negated.

CPU and GPUs are counted in thousandths, and memory plays no part.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simsched import Hosts, InputError, Task

Column = Any  # a numpy array, with a row for each host

WHOLE = 1000
COVERED = 0.95  # FGD's classes stand for this share of the tasks


class Request(NamedTuple):
    cpu_milli: int
    gpu_milli: int  # of each GPU
    gpus: int
    models: str


def request_of(task: Task) -> Request:
    each = round(min(task.gpus, 1) * WHOLE)
    return Request(round(task.cores * WHOLE), each, math.ceil(task.gpus), task.gpu_model)


class GpuBestFit:
    """`cores` and `gpus` are those of the largest host."""

    assumes_room = True

    def __init__(self, cores: float = 128, gpus: float = 8) -> None:
        if min(cores, gpus) <= 0:
            raise InputError("cores and gpus are the largest host's, so they must be above zero")
        self.cores = cores
        self.gpus = gpus

    def score(self, hosts: Hosts, task: Task) -> Column:
        cpu_left = np.rint(hosts.spare_cores * WHOLE) / (self.cores * WHOLE)
        gpu_left = np.rint(hosts.spare_gpus * WHOLE) / (self.gpus * WHOLE)
        return -np.floor(100 * (1 - (cpu_left * 0.5 + gpu_left * 0.5)))


class GpuPacking:
    assumes_room = True

    def score(self, hosts: Hosts, task: Task) -> Column:
        return -packing_points(hosts.free_gpu_milli, hosts.gpus, request_of(task))


def packing_points(free: Column, gpus: Column, request: Request) -> Column:
    """GPUs in use come first, then idle GPUs of hosts in use, and then idle hosts."""
    if not request.gpus:
        return np.zeros(len(free))
    too_small = WHOLE + 1
    fullest = np.sort(np.where(free < request.gpu_milli, too_small, free))[:, : request.gpus]
    idle = (fullest == WHOLE).sum(axis=1)
    return np.select(
        [fullest[:, -1] == too_small, free.sum(axis=1) == gpus * WHOLE, idle > 0],
        [0, 33 - gpus, 50 - idle],
        100 - (fullest // 10).sum(axis=1) // 10,
    )


def typical_requests(tasks: Sequence[Task]) -> dict[Request, int]:
    """The commonest requests, with their counts."""
    counts = Counter(map(request_of, tasks))
    typical: dict[Request, int] = {}
    covered = 0
    for request in sorted(counts, key=lambda request: (counts[request], request), reverse=True):
        if covered < COVERED * len(tasks):
            typical[request] = counts[request]
            covered += counts[request]
    return typical


class Fragments:
    """How much of a host's free GPUs the typical requests could not use, each by its weight.

    A request that fits could use every GPU with room for it. Two tables add up the weights of such
    requests for each GPU model and amount of free CPU, so that a host costs a few look-ups.
    """

    def __init__(self, weights: Mapping[Request, float], models: Sequence[str]) -> None:
        self.total = sum(weights.values())
        self.cpu_levels = np.unique([request.cpu_milli for request in weights])
        shape = len(models), len(self.cpu_levels) + 1
        most = max(request.gpus for request in weights)
        by_milli = np.zeros((*shape, WHOLE + 1))
        by_idle = np.zeros((*shape, most + 1))
        for request, weight in weights.items():
            accepted = [name.strip() for name in request.models.lower().split("|")]
            suits = [not request.models or model.lower() in accepted for model in models]
            level = self.cpu_levels.searchsorted(request.cpu_milli, "right")
            if request.gpus == 1:
                by_milli[suits, level:, request.gpu_milli :] += weight
            elif request.gpus:
                by_idle[suits, level:, request.gpus :] += weight
        self.of_one = (by_milli * np.arange(WHOLE + 1)).reshape(-1, WHOLE + 1)
        self.weight_of_several = by_idle.reshape(-1, most + 1)

    def row(self, model: Column, cpu_milli: Column) -> Column:
        """Each host's row in the tables."""
        return model * (len(self.cpu_levels) + 1) + self.cpu_levels.searchsorted(cpu_milli, "right")

    def usable_by_one(self, row: Column, free: Column) -> Column:
        """What the requests for one GPU, or a share of it, could use of a GPU with this much."""
        return self.of_one.take(row * (WHOLE + 1) + free)

    def usable_by_several(self, row: Column, idle: Column) -> Column:
        """What the requests for several GPUs could use of this many idle ones."""
        width = self.weight_of_several.shape[1]
        weight = self.weight_of_several.take(row * width + np.minimum(idle, width - 1))
        return weight * idle * WHOLE

    def of(self, row: Column, free: Column) -> Column:
        """`free` has a row for each GPU, and a column for each host."""
        usable = self.usable_by_one(row, free).sum(axis=0)
        usable += self.usable_by_several(row, (free == WHOLE).sum(axis=0))
        return self.total * free.sum(axis=0) - usable


class Fgd:
    """Fragmentation gradient descent. `classes` stands in for the workload's own tasks."""

    assumes_room = True

    def __init__(self, classes: Sequence[Task] = ()) -> None:
        self.classes = classes

    def before_run(self, hosts: Hosts, tasks: Sequence[Task]) -> None:
        models, self.model_of = np.unique(hosts.gpu_model, return_inverse=True)
        self.fragments = Fragments(typical_requests(self.classes or tasks), models.tolist())

    def score(self, hosts: Hosts, task: Task) -> Column:
        return -self.points(self.gains(hosts, task).max(axis=0))

    def pick_gpu(self, hosts: Hosts, task: Task) -> int:
        gains = self.gains(hosts, task)[:, 0]
        return int(np.where(gains > -np.inf, self.points(gains), -1).argmax())

    def points(self, gains: Column) -> Column:
        lost = np.minimum(-gains / self.fragments.total / WHOLE, 100)  # exp would overflow
        return np.floor(100 / (1 + np.exp(lost)))

    def gains(self, hosts: Hosts, task: Task) -> Column:
        """The fall in each host's fragments, with a row for each way to place the task."""
        fragments = self.fragments
        request = request_of(task)
        free = np.ascontiguousarray(hosts.free_gpu_milli.T)
        model = self.model_of[hosts.index]
        cpu = np.rint(hosts.free_cores * WHOLE)
        before = fragments.of(fragments.row(model, cpu), free)

        # The task changes the host's row, and only the terms of the GPUs that it takes.
        row = fragments.row(model, cpu - request.cpu_milli)
        is_idle = free == WHOLE
        idle = is_idle.sum(axis=0)
        terms = fragments.usable_by_one(row, free)
        if 0 < request.gpu_milli < WHOLE:
            fits = free >= request.gpu_milli
            idle_left = idle - is_idle
            lost = terms - fragments.usable_by_one(row, np.maximum(free - request.gpu_milli, 0))
        else:
            fits = (idle >= request.gpus)[None]
            idle_left = np.maximum(idle - request.gpus, 0)
            lost = request.gpus * fragments.usable_by_one(row, WHOLE)
        usable = terms.sum(axis=0) - lost + fragments.usable_by_several(row, idle_left)
        after = fragments.total * (free.sum(axis=0) - request.gpus * request.gpu_milli) - usable
        return np.where(fits, before - after, -np.inf)

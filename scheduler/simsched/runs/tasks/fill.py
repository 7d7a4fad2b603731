"""`--fill`: the experiment of Weng et al., in which tasks keep arriving and none leaves."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import msgspec

from simsched.base.bounds import MAX_TASKS, check_count
from simsched.base.errors import InputError, located
from simsched.base.notes import counted, note
from simsched.options.needs import Need
from simsched.options.tasks import TasksOptions
from simsched.platform.capabilities import capabilities
from simsched.platform.model import Platform
from simsched.runs.stages import Record
from simsched.workload.tasks.model import Graph, Implementation, TaskRecord, build_graph

# The times are made up, so only these metrics mean anything.
_TIMELESS = ("tasks", "failed_tasks", "dropped_tasks", "peak_gpu_share", "gpu_share_at_full_demand")


def set_up_filling(
    site: Platform, graph: Graph, options: TasksOptions
) -> tuple[Platform, Graph, TasksOptions]:
    """Only the hosts with GPUs work, in a random order. A task that finds no room is dropped."""
    assert options.fill
    with located("--fill"):
        gpus = capabilities(site)["gpus"]
        workers = [host for host, count in zip(site.workers, gpus, strict=True) if count]
        if not workers:
            raise InputError(f"no worker of {site.path} has a GPU; give them the property gpus")
        if idle := len(site.workers) - len(workers):
            note(f"--fill leaves out {counted(idle, 'host')} with no GPU.")
        random.Random(f"hosts {options.seed}").shuffle(workers)
        fastest = max(host.peak_speed for host in workers)
        arrivals = _arrivals(graph, options.fill * gpus.sum(), fastest, options.seed)
    return replace(site, workers=workers), arrivals, options.but(when_full="drop")


def record_filling(record: Record) -> Record:
    """Leave out all that rests on times."""
    if "allocation" not in record.tables:
        note("Some tasks waited or ended early, so there is no curve of allocated against arrived.")
    metrics = {name: value if name in _TIMELESS else None for name, value in record.metrics.items()}
    needs = record.needs | {Need.REAL_TIMES: False, Need.RANDOMNESS: True}
    return replace(record, metrics=metrics, needs=needs)


def _arrivals(graph: Graph, demand: float, fastest_speed: float, seed: int) -> Graph:
    """The tasks in a random order, and then random copies, until they ask for `demand` GPUs.

    One arrives each second, and each has work enough to outlast the last arrival.
    """
    if any(task.after or task.input_bytes or task.implementations[1:] for task in graph.tasks):
        raise InputError(
            f"{graph.name} has tasks with predecessors, inputs or several implementations; "
            "give plain requests, such as a list of pods"
        )
    if not (asked := sum(map(_gpu_milli, graph.tasks))):
        raise InputError(f"no task of {graph.name} asks for a GPU; give a list of pods, say")
    check_count(round(len(graph.tasks) * demand * 1000 / asked), MAX_TASKS, "tasks")

    arrivals = []
    arrived = 0.0
    for task in _without_end(graph.tasks, random.Random(f"filling {seed}")):
        arrived += _gpu_milli(task)
        if arrived > demand * 1000:
            break
        arrivals.append(task)

    def lasting(task: TaskRecord, release: int) -> TaskRecord:
        requires = task.implementations[0].requires
        flops = (len(arrivals) - release) * fastest_speed * (requires.cores or 1)
        work = [Implementation(flops, requires)]
        return msgspec.structs.replace(task, implementations=work, release=release)

    return build_graph(graph.name, list(map(lasting, arrivals, count())))


def _without_end(tasks: list[TaskRecord], rng: random.Random) -> Iterator[TaskRecord]:
    yield from rng.sample(tasks, len(tasks))
    for number in count(1):
        task = rng.choice(tasks)
        yield msgspec.structs.replace(task, id=f"{task.id}#{number}")


def _gpu_milli(task: TaskRecord) -> float:
    return task.implementations[0].requires.need[1]

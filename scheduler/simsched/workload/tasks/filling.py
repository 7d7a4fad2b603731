"""`--fill`: the experiment of Weng et al., in which tasks keep arriving and none leaves."""

import random
from itertools import chain, count

from msgspec.structs import replace

from simsched.base.bounds import MAX_TASKS, check_count
from simsched.base.errors import InputError
from simsched.workload.tasks.model import Graph, Implementation, TaskRecord, build_graph


def filling(graph: Graph, demand: float, fastest_speed: float, seed: int) -> Graph:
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

    rng = random.Random(f"filling {seed}")
    shuffled = rng.sample(graph.tasks, len(graph.tasks))
    drawn = (rng.choice(graph.tasks) for _ in count())
    copies = (replace(task, id=f"{task.id}#{n}") for n, task in enumerate(drawn, 1))
    arrivals, arrived = [], 0.0
    for task in chain(shuffled, copies):
        arrived += _gpu_milli(task)
        if arrived > demand * 1000:
            break
        arrivals.append(task)

    def lasting(task: TaskRecord, release: int) -> TaskRecord:
        requires = task.implementations[0].requires
        flops = (len(arrivals) - release) * fastest_speed * (requires.cores or 1)
        return replace(task, implementations=[Implementation(flops, requires)], release=release)

    return build_graph(graph.name, list(map(lasting, arrivals, count())))


def _gpu_milli(task: TaskRecord) -> float:
    return task.implementations[0].requires.need[1]

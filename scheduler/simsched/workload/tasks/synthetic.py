"""Seeded bags and layered graphs."""

import random

from simsched.base.bounds import MAX_TASKS, check_count
from simsched.base.errors import InputError
from simsched.options.generate import BagOptions, LayeredOptions, SizeOptions
from simsched.workload.tasks.model import Implementation, Requirements, TaskRecord

_LOGNORMAL_SIGMA = 1.0
_USUAL_SHAPE = 1.5


def generate_bag(options: BagOptions) -> list[TaskRecord]:
    _refuse_an_unused_shape(options)
    check_count(options.tasks, MAX_TASKS, "tasks")
    rng = random.Random(options.seed)
    tasks = [
        TaskRecord(f"t{number}", _work(rng, options), input_bytes=options.input_bytes)
        for number in range(1, options.tasks + 1)
    ]
    time = 0.0
    if options.rate:
        for task in tasks:
            task.release = round(time, 6)
            time += rng.expovariate(options.rate)
    _draw_requirements(tasks, options)
    return tasks


def _draw_requirements(tasks: list[TaskRecord], options: BagOptions) -> None:
    """Each resource has a generator of its own, so that drawing one changes nothing else."""
    draws = {"cores": options.cores, "memory": options.memory, "gpus": options.gpus}
    drawn = {
        name: random.Random(f"{name} {options.seed}").choices(
            draw.values, draw.weights, k=len(tasks)
        )
        for name, draw in draws.items()
        if draw
    }
    if drawn:
        for task, *amounts in zip(tasks, *drawn.values(), strict=True):
            requires = Requirements(**dict(zip(drawn, amounts, strict=True)))
            task.implementations = [Implementation(task.implementations[0].flops, requires)]


def generate_layered(options: LayeredOptions) -> list[TaskRecord]:
    _refuse_an_unused_shape(options)
    check_count(options.layers * options.width, MAX_TASKS, "tasks")
    check_count(
        options.layers * options.width * min(options.parents, options.width), 4 * MAX_TASKS, "edges"
    )
    rng = random.Random(options.seed)
    tasks: list[TaskRecord] = []
    for layer in range(1, options.layers + 1):
        above = [task.id for task in tasks[-options.width :]]
        for number in range(1, options.width + 1):
            parents = rng.sample(above, min(len(above), rng.randint(1, options.parents)))
            after = dict.fromkeys(parents, options.edge_bytes)
            tasks.append(TaskRecord(f"t{layer}-{number}", _work(rng, options), after))
    return tasks


def _refuse_an_unused_shape(options: SizeOptions) -> None:
    if options.shape is not None and options.law != "pareto":
        raise InputError(
            f"shape: the law {options.law} has no shape; set law=pareto, or leave shape out"
        )


def _work(rng: random.Random, options: SizeOptions) -> list[Implementation]:
    """Every law has the mean `options.flops`."""
    match options.law:
        case "constant":
            factor = 1.0
        case "uniform":
            factor = rng.uniform(0.5, 1.5)
        case "exponential":
            factor = rng.expovariate(1)
        case "lognormal":
            factor = rng.lognormvariate(-(_LOGNORMAL_SIGMA**2) / 2, _LOGNORMAL_SIGMA)
        case _:
            shape = options.shape or _USUAL_SHAPE
            factor = rng.paretovariate(shape) * (shape - 1) / shape
    return [Implementation(float(round(options.flops * factor)))]

"""Loading tasks, whatever their format."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from simsched.base.bounds import MAX_TASKS
from simsched.base.errors import InputError, choices_hint, located
from simsched.files.jsonfile import parse_json, typed
from simsched.files.xmlfile import parse_xml
from simsched.options.generate import BagOptions, LayeredOptions
from simsched.options.tasks import TasksOptions
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.source import generator_options
from simsched.workload.tasks.dax import DAX_SPEED, read_dax
from simsched.workload.tasks.dot import read_dot
from simsched.workload.tasks.model import Graph, build_graph
from simsched.workload.tasks.native import read_bag, read_task_list
from simsched.workload.tasks.pods import read_pods
from simsched.workload.tasks.qr import tiled_qr
from simsched.workload.tasks.synthetic import generate_bag, generate_layered
from simsched.workload.tasks.wfformat import read_wfformat

GENERATORS = ("bag", "layered", "qr")

# Gives the speed at which recorded run times hold. It is told the format's own, if it has one.
ReferenceSpeed = Callable[[float | None], float]


class _WfFormat(Struct):
    workflow: dict[str, Any]


def read_requests(path: Path) -> Graph:
    """The tasks of a file, for a reader that cares only about what they require."""
    return read_graph(path, str(path), lambda usual: 1.0, needs_times=False)


def draw_graph(spec: str, options: TasksOptions) -> Graph:
    if spec.startswith("bag"):
        tasks = generate_bag(generator_options(spec, BagOptions, options.seed))
    elif spec.startswith("layered"):
        tasks = generate_layered(generator_options(spec, LayeredOptions, options.seed))
    else:
        with located(spec):
            tasks = tiled_qr(f"{spec}:{options.tree}" if options.tree else spec, options.tile_bytes)
    return build_graph(spec, tasks)


def read_graph(path: Path, name: str, reference_speed: ReferenceSpeed, needs_times: bool) -> Graph:
    if not path.suffix and not path.exists():
        hint = choices_hint(path.name, GENERATORS)
        raise InputError(f"{path}: no such file or generator; {hint}")
    file = WorkloadFile(path)
    data = file.data
    speed = None
    match file.format:
        case Format.BAG | Format.OTHER_TEXT:
            file.refuse_over(MAX_TASKS, "lines")
            tasks = read_bag(file.text(), path)
        case Format.PODS:
            file.refuse_over(MAX_TASKS, "lines")
            speed = reference_speed(None) if needs_times else None
            tasks = read_pods(file.text(), path, speed)
        case Format.DOT:
            file.refuse_over(MAX_TASKS, "nodes", data.count(b"size") - data.count(b"->"))
            tasks = read_dot(file.text(), path)
        case Format.DAX:
            file.refuse_over(MAX_TASKS, "jobs", data.count(b"<job "))
            speed = reference_speed(DAX_SPEED)
            tasks = read_dax(parse_xml(data, path, "adag"), path, speed)
        case Format.WFFORMAT:
            file.refuse_over(MAX_TASKS, "tasks", data.count(b'"runtime'))
            workflow = typed(parse_json(file.text(), path), _WfFormat, path).workflow
            speed = reference_speed(None)
            tasks = read_wfformat(workflow, path, speed)
        case Format.TASK_LIST | Format.OTHER_JSON:
            file.refuse_over(MAX_TASKS, "tasks", data.count(b'"id"'))
            tasks = read_task_list(parse_json(file.text(), path), path)
        case _:
            raise file.wrong_format()
    return replace(build_graph(name, tasks), reference_speed=speed)

"""Loading tasks, whatever their format."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from simsched.base.bounds import MAX_TASKS
from simsched.base.errors import InputError, choices_hint, located
from simsched.files.disk import PathLike
from simsched.files.jsonfile import parse_json, typed
from simsched.files.xmlfile import parse_xml
from simsched.options.generate import BagOptions, LayeredOptions
from simsched.options.tasks import TasksOptions
from simsched.workload.formats import Format, WorkloadFile
from simsched.workload.source import generator_options, workload_file
from simsched.workload.tasks.dax import DAX_SPEED, read_dax
from simsched.workload.tasks.dot import read_dot
from simsched.workload.tasks.model import Graph, TaskRecord, build_graph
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


def load_graph(
    workload: PathLike, options: TasksOptions, reference_speed: ReferenceSpeed
) -> tuple[Graph, Path | None]:
    """The tasks, and the file that they came from."""
    path, name = workload_file(workload, GENERATORS), os.fspath(workload)
    tasks = (
        _read(path, reference_speed, needs_times=not options.fill)
        if path
        else _generate(name, options)
    )
    return build_graph(name, tasks), path


def _generate(spec: str, options: TasksOptions) -> list[TaskRecord]:
    if spec.startswith("bag"):
        return generate_bag(generator_options(spec, BagOptions, options.seed))
    if spec.startswith("layered"):
        return generate_layered(generator_options(spec, LayeredOptions, options.seed))
    with located(spec):
        return tiled_qr(f"{spec}:{options.tree}" if options.tree else spec, options.tile_bytes)


def read_requests(path: Path) -> Graph:
    """The tasks of a file, for a reader that cares only about what they require."""
    return build_graph(str(path), _read(path, lambda usual: 1.0, needs_times=False))


def _read(path: Path, reference_speed: ReferenceSpeed, *, needs_times: bool) -> list[TaskRecord]:
    if not path.suffix and not path.exists():
        hint = choices_hint(path.name, GENERATORS)
        raise InputError(f"{path}: no such file or generator; {hint}")
    file = WorkloadFile(path)
    data = file.data
    match file.format:
        case Format.BAG | Format.OTHER_TEXT:
            file.refuse_over(MAX_TASKS, "lines")
            return read_bag(file.text(), path)
        case Format.PODS:
            file.refuse_over(MAX_TASKS, "lines")
            return read_pods(file.text(), path, reference_speed(None) if needs_times else None)
        case Format.DOT:
            file.refuse_over(MAX_TASKS, "nodes", data.count(b"size") - data.count(b"->"))
            return read_dot(file.text(), path)
        case Format.DAX:
            file.refuse_over(MAX_TASKS, "jobs", data.count(b"<job "))
            return read_dax(parse_xml(data, path, "adag"), path, reference_speed(DAX_SPEED))
        case Format.WFFORMAT:
            file.refuse_over(MAX_TASKS, "tasks", data.count(b'"runtime'))
            workflow = typed(parse_json(file.text(), path), _WfFormat, path).workflow
            return read_wfformat(workflow, path, reference_speed(None))
        case Format.TASK_LIST | Format.OTHER_JSON:
            file.refuse_over(MAX_TASKS, "tasks", data.count(b'"id"'))
            return read_task_list(parse_json(file.text(), path), path)
    raise file.wrong_format()

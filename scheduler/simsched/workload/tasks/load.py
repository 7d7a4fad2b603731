"""Loading tasks, whatever their format."""

import os
from collections.abc import Callable
from pathlib import Path

from simsched.common.errors import InputError, choices_hint, located
from simsched.common.files import PathLike, extension
from simsched.common.jsonfile import read_json
from simsched.options.generate import BagOptions, LayeredOptions
from simsched.options.tasks import TasksOptions
from simsched.workload.source import generator_options, workload_file
from simsched.workload.tasks.dot import read_dot
from simsched.workload.tasks.model import Graph, TaskRecord, build_graph
from simsched.workload.tasks.native import read_bag, read_task_list
from simsched.workload.tasks.qr import tiled_qr
from simsched.workload.tasks.synthetic import generate_bag, generate_layered
from simsched.workload.tasks.workflows import read_dax, read_wfformat

GENERATORS = ("bag", "layered", "qr")


def load_graph(
    workload: PathLike, options: TasksOptions, reference_speed: Callable[[], float]
) -> tuple[Graph, Path | None]:
    """The tasks, and the file that they came from. Only WfFormat asks for the reference speed."""
    path, name = workload_file(workload, GENERATORS), os.fspath(workload)
    tasks = _read(path, reference_speed) if path else _generate(name, options)
    return build_graph(name, tasks), path


def _generate(spec: str, options: TasksOptions) -> list[TaskRecord]:
    if spec.startswith("bag"):
        return generate_bag(generator_options(spec, BagOptions, options.seed))
    if spec.startswith("layered"):
        return generate_layered(generator_options(spec, LayeredOptions, options.seed))
    with located(spec):
        return tiled_qr(f"{spec}:{options.tree}" if options.tree else spec, options.tile_bytes)


def _read(path: Path, reference_speed: Callable[[], float]) -> list[TaskRecord]:
    match extension(path):
        case ".csv" | ".tsv" | ".txt":
            return read_bag(path)
        case ".dot" | ".gv":
            return read_dot(path)
        case ".dax" | ".xml":
            return read_dax(path)
        case ".json":
            document = read_json(path)
            if not isinstance(document, dict):
                return read_task_list(document, path)
            if "workflow" in document:
                return read_wfformat(document["workflow"], path, reference_speed())
            return read_task_list(document.get("tasks"), path)
    hint = (
        choices_hint(path.name, GENERATORS)
        if not path.suffix
        else "a job trace goes to `simsched batch`"
    )
    raise InputError(f"{path}: not a generator, nor a .json, .csv, .dax, .xml or .dot file; {hint}")

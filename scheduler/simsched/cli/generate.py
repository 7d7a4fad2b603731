"""`simsched generate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simsched.base.errors import InputError
from simsched.cli.flags import flags, out_file, write_or_print
from simsched.files.disk import extension
from simsched.options.generate import (
    BagOptions,
    GeneratorOptions,
    JobListOptions,
    LayeredOptions,
    ParallelOptions,
    TraceOptions,
)

if TYPE_CHECKING:
    from simsched.workload.tasks.model import TaskRecord


@click.group()
def generate() -> None:
    """Write a seeded synthetic workload."""


@generate.command("batch")
@flags(TraceOptions)
@out_file
def generate_batch(out: Path | None, force: bool, **options: Any) -> None:
    """A job trace, in the Standard Workload Format."""
    from simsched.workload.batch.swf import format_swf
    from simsched.workload.batch.synthetic import generate_trace

    chosen = TraceOptions.of(options)
    jobs = generate_trace(chosen)
    write_or_print(format_swf(jobs, chosen.processors, _command("batch", chosen)), out, force)


@generate.command("parallel")
@flags(ParallelOptions)
@out_file
def generate_parallel_jobs(out: Path | None, force: bool, **options: Any) -> None:
    """Jobs that communicate, as a Batsim workload."""
    from simsched.workload.batch.synthetic import generate_parallel

    chosen = ParallelOptions.of(options)
    write_or_print(_json(_command("parallel", chosen), generate_parallel(chosen)), out, force)


@generate.command("bag")
@flags(BagOptions)
@out_file
def generate_bag_of_tasks(out: Path | None, force: bool, **options: Any) -> None:
    """Independent tasks, as JSON, or as CSV if --out ends in .csv."""
    from simsched.workload.tasks.synthetic import generate_bag

    chosen = BagOptions.of(options)
    _write_tasks(generate_bag(chosen), _command("bag", chosen), out, force)


@generate.command("layered")
@flags(LayeredOptions)
@out_file
def generate_layered_graph(out: Path | None, force: bool, **options: Any) -> None:
    """A graph of tasks in layers, as JSON."""
    from simsched.workload.tasks.synthetic import generate_layered

    chosen = LayeredOptions.of(options)
    _write_tasks(generate_layered(chosen), _command("layered", chosen), out, force)


@generate.command("mapreduce")
@flags(JobListOptions)
@out_file
def generate_mapreduce_jobs(out: Path | None, force: bool, **options: Any) -> None:
    """A list of MapReduce jobs, as CSV."""
    from simsched.workload.mapreduce.job_list import format_job_list, generate_job_list

    write_or_print(format_job_list(generate_job_list(JobListOptions.of(options))), out, force)


def _write_tasks(tasks: list["TaskRecord"], command: str, out: Path | None, force: bool) -> None:
    if not out or extension(out) != ".csv":
        entries = [_fields(t) | {"after": t.after, "requires": _stated(_needs(t))} for t in tasks]
        write_or_print(_json(command, {"tasks": list(map(_stated, entries))}), out, force)
    elif any(task.after for task in tasks):
        raise InputError(f"{out}: CSV cannot hold the bytes on edges; name it .json")
    else:
        drawn = dict.fromkeys(name for task in tasks for name in _stated(_needs(task)))
        rows = [_fields(task) | {name: _needs(task)[name] for name in drawn} for task in tasks]
        lines = [rows[0].keys(), *(map(str, row.values()) for row in rows)]
        write_or_print("".join(",".join(line) + "\n" for line in lines), out, force)


def _fields(task: "TaskRecord") -> dict[str, Any]:
    flops = round(task.implementations[0].flops)
    return {"id": task.id, "flops": flops, "release": task.release, "input_bytes": task.input_bytes}


def _needs(task: "TaskRecord") -> dict[str, float]:
    requires = task.implementations[0].requires
    return {"cores": requires.cores, "memory": round(requires.memory), "gpus": requires.gpus}


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value or name == "flops"}


def _json(description: str, document: dict[str, Any]) -> str:
    """With a line for each job or task."""

    def block(value: object) -> str:
        if isinstance(value, list):
            return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n ]"
        if isinstance(value, dict):
            return (
                "{\n" + ",\n".join(f"  {json.dumps({k: value[k]})[1:-1]}" for k in value) + "\n }"
            )
        return json.dumps(value)

    members = {"description": description, **document}.items()
    return "{\n" + ",\n".join(f' "{key}": {block(value)}' for key, value in members) + "\n}\n"


def _command(name: str, options: GeneratorOptions) -> str:
    given = (
        f"{option.flag} {getattr(options, key)}"
        for key, option in options.declared().items()
        if getattr(options, key) is not None
    )
    return f"simsched generate {name} {' '.join(given)}"

"""`simsched generate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simsched.cli.flags import flags, out_file
from simsched.cli.printing import write_or_print
from simsched.common.errors import InputError
from simsched.common.files import extension
from simsched.options.generate import (
    BagOptions,
    GeneratorOptions,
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
def generate_batch(out: Path | None, **options: Any) -> None:
    """A job trace, in the Standard Workload Format."""
    from simsched.workload.batch.swf import format_swf
    from simsched.workload.batch.synthetic_trace import generate_trace

    chosen = TraceOptions.of(options)
    write_or_print(format_swf(generate_trace(chosen), _command("batch", chosen)), out)


@generate.command("parallel")
@flags(ParallelOptions)
@out_file
def generate_parallel_jobs(out: Path | None, **options: Any) -> None:
    """Jobs that communicate, as a Batsim workload."""
    from simsched.workload.batch.synthetic_parallel import generate_parallel

    chosen = ParallelOptions.of(options)
    write_or_print(_json(_command("parallel", chosen), generate_parallel(chosen)), out)


@generate.command("bag")
@flags(BagOptions)
@out_file
def generate_bag_of_tasks(out: Path | None, **options: Any) -> None:
    """Independent tasks, as JSON, or as CSV if --out ends in .csv."""
    from simsched.workload.tasks.synthetic import generate_bag

    chosen = BagOptions.of(options)
    _write_tasks(generate_bag(chosen), _command("bag", chosen), out)


@generate.command("layered")
@flags(LayeredOptions)
@out_file
def generate_layered_graph(out: Path | None, **options: Any) -> None:
    """A graph of tasks in layers, as JSON."""
    from simsched.workload.tasks.synthetic import generate_layered

    chosen = LayeredOptions.of(options)
    _write_tasks(generate_layered(chosen), _command("layered", chosen), out)


def _write_tasks(tasks: list["TaskRecord"], command: str, out: Path | None) -> None:
    rows = [
        {"id": t.id, "flops": round(t.implementations[0].flops), "release": t.release}
        | {"input_bytes": t.input_bytes, "after": t.after}
        for t in tasks
    ]
    if not out or extension(out) != ".csv":
        stated = [{k: v for k, v in row.items() if v or k == "flops"} for row in rows]
        write_or_print(_json(command, {"tasks": stated}), out)
    elif any(task.after for task in tasks):
        raise InputError(f"{out}: CSV cannot hold the bytes on edges; name it .json")
    else:
        lines = [rows[0].keys(), *(map(str, row.values()) for row in rows)]
        write_or_print("".join(",".join(list(line)[:-1]) + "\n" for line in lines), out)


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

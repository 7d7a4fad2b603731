"""`simsched compare`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import simsched
from simsched.cli.flags import as_json, flags, hidden_flags, out_folder
from simsched.cli.printing import print_rows
from simsched.common.errors import InputError
from simsched.options.batch import BatchOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.study import StudyOptions
from simsched.options.tasks import TasksOptions

if TYPE_CHECKING:
    from simsched.results.result import Result


@click.command()
@click.argument(
    "what", metavar="STUDY.toml | KIND PLATFORM WORKLOAD", nargs=-1, type=click.Path(readable=False)
)
@click.option("--vary", metavar="NAME=VALUE", multiple=True, help="A value of an axis. Repeatable.")
@flags(StudyOptions)
@click.option("--processes", metavar="N", help="Runs at once. Default: one for each core.")
@click.option("--dask", metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
@out_folder
@as_json
@hidden_flags(BatchOptions, TasksOptions, MapReduceOptions)
def compare(
    what: tuple[str, ...], vary: tuple[str, ...], out: Path | None, as_json: bool, **keys: Any
) -> None:
    """Run many variants, and say which differences are real.

    KIND is batch, tasks or mapreduce. Any option of that command can be given too, and is fixed
    for all runs.
    """
    from simsched.results.result import summary_json

    if len(what) == 3:
        keys |= dict(zip(("kind", "platform", "workload"), what, strict=True))
    elif len(what) != 1 or what[0] in ("batch", "tasks", "mapreduce"):
        raise click.UsageError("Expected a study file, or KIND PLATFORM WORKLOAD.")
    for pair in vary:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(
                f"--vary: cannot read {pair!r}; expected NAME=VALUE, as in score=fastest"
            )
        keys.setdefault("vary", {}).setdefault(name.replace("-", "_"), []).append(value)
    keys["cfg"] = keys["cfg"] or None
    with redirect_stdout(sys.stderr):
        result = simsched.compare(what[0] if len(what) == 1 else None, out=out, **keys)
    if out:
        click.echo(f"Saved in {out}", err=True)
    if as_json:
        click.echo(summary_json(result), nl=False)
    else:
        _show(result)


def _show(result: "Result") -> None:
    from simsched.results.study_view import ranking_rows

    header, *rows = ranking_rows(result)
    axes = len(result.options["vary"])
    print_rows([header, *rows], right=range(axes, len(header) - 1))
    for line in ["", *result.summary["verdict"]]:
        click.echo(line)
    for warning in result.summary["warnings"]:
        click.echo(f"Warning: {warning}")

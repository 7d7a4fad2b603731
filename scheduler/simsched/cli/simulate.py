"""The commands that run a simulation."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import simsched
from simsched.cli.flags import PATH, as_json, flags, out_folder
from simsched.cli.help import GroupedOptions
from simsched.cli.printing import print_rows
from simsched.options.batch import BatchOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.tasks import TasksOptions

if TYPE_CHECKING:
    from simsched.runs.result import Result


@click.command(cls=GroupedOptions)
@click.argument("platform", type=PATH)
@click.argument("workload", type=click.Path(readable=False))
@flags(BatchOptions)
@out_folder
@as_json
def batch(
    platform: Path, workload: str, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Replay rigid parallel jobs under backfilling.

    WORKLOAD is a trace, or a generator such as batch:jobs=500.
    """
    if options["snapshot_at"] and not out:
        raise click.UsageError(
            "--snapshot-at writes queue.csv in the result folder; add --out DIR."
        )
    _show(
        run_and_save(lambda: simsched.run_batch(platform, workload, **options), out, force), as_json
    )


@click.command(cls=GroupedOptions)
@click.argument("platform", type=PATH)
@click.argument("workload", type=click.Path(readable=False))
@flags(TasksOptions)
@out_folder
@as_json
def tasks(
    platform: Path, workload: str, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Run bags and graphs of tasks under host scoring.

    WORKLOAD is a JSON, CSV, WfFormat, DAX or DOT file, or a generator: bag:tasks=500,
    layered:layers=10,width=20 or qr:8x4:greedy. The lists of nodes and pods of Alibaba's GPU trace
    can be PLATFORM and WORKLOAD.
    """
    _show(
        run_and_save(lambda: simsched.run_tasks(platform, workload, **options), out, force), as_json
    )


@click.command(cls=GroupedOptions)
@click.argument("platform", type=PATH)
@click.argument("job", type=click.Path(readable=False))
@flags(MapReduceOptions)
@out_folder
@as_json
def mapreduce(
    platform: Path, job: str, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Run MapReduce jobs, with locality, fair sharing and speculation.

    JOB is a job file in MRSG's format, a list of jobs in CSV, a SWIM trace, or a generator such as
    mapreduce:jobs=100.
    """
    _show(
        run_and_save(lambda: simsched.run_mapreduce(platform, job, **options), out, force), as_json
    )


def run_and_save(run: Callable[[], "Result"], out: Path | None, force: bool) -> "Result":
    from simsched.results.folder import check_destination

    if out:
        check_destination(out, {"kind": "run"}, force=force)
    with redirect_stdout(sys.stderr):  # what a user's rule prints must not spoil --json
        result = run()
    if out:
        result.save(out, force=force)
        click.echo(f"Saved in {out}", err=True)
    return result


def _show(result: "Result", as_json: bool) -> None:
    from simsched.results.metrics.catalog import headline_rows
    from simsched.results.result import summary_json

    if as_json:
        click.echo(summary_json(result), nl=False)
        return
    print_rows(headline_rows(result.kind, result.metrics), right=[1, 2])


COMMANDS = (batch, tasks, mapreduce)

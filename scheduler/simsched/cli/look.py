"""The commands that look at a result."""

from pathlib import Path

import click

import simsched
from simsched.base import units
from simsched.base.errors import InputError, located
from simsched.cli.flags import PATH, force_file

_MOST_FAULTS_SHOWN = 100


@click.command()
@click.argument("path", metavar="DIR_OR_CSV", type=PATH)
def check(path: Path) -> None:
    """Audit a result folder, or any Batsim-style jobs.csv.

    The exit status is 1 if there are faults.
    """
    from simsched.check.audit import audit

    found = audit(path)
    for fault in found.faults[:_MOST_FAULTS_SHOWN]:
        click.echo(fault)
    count = len(found.faults)
    shown = f", the first {_MOST_FAULTS_SHOWN} shown" if count > _MOST_FAULTS_SHOWN else ""
    click.echo(f"Checked {found.checked}: {count or 'no'} fault{'' if count == 1 else 's'}{shown}.")
    raise click.exceptions.Exit(1 if count else 0)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--figures",
    type=click.Choice(["png", "pdf", "svg"]),
    help="Also write each chart to a file of this type, in figures/.",
)
@click.option("--since", metavar="TIME", help="Show the run from this time on, such as 2d.")
@click.option("--until", metavar="TIME", help="Show the run up to this time.")
@click.option(
    "--out",
    type=PATH,
    metavar="FILE",
    help="Write the page to this file. Default: DIR/report.html.",
)
@force_file
def report(
    folder: Path,
    figures: str | None,
    since: str | None,
    until: str | None,
    out: Path | None,
    force: bool,
) -> None:
    """Write one offline HTML page about a run or a study, and print its path."""
    from simsched.report.page import write_report

    with located("--since or --until"):
        stretch = [None if time is None else units.seconds(time) for time in (since, until)]
    result = simsched.load_result(folder)
    for path in write_report(result, out or folder, figures, *stretch, force=force):
        click.echo(path)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("name", metavar="ID")
def explain(folder: Path, name: str) -> None:
    """Tell the story of one job or task.

    In a list of MapReduce jobs, a task is JOB/TASK, as in j3/map-0.
    """
    from simsched.explain.job import JobStories
    from simsched.explain.mapreduce import MapReduceStories
    from simsched.explain.task import TaskStories

    result = simsched.load_result(folder)
    stories: dict[str, type[JobStories | TaskStories]]
    stories = {"batch": JobStories, "tasks": TaskStories, "mapreduce": MapReduceStories}
    if result.kind not in stories:
        raise InputError(f"{folder} holds a {result.kind} result; give the folder of one run")
    with located(folder):
        for line in stories[result.kind](result).named(name):
            click.echo(line)


COMMANDS = (check, report, explain)

"""The commands that look at a result."""

from pathlib import Path

import click

from simsched.cli.flags import PATH

_MOST_FAULTS_SHOWN = 100


@click.command()
@click.argument("path", metavar="DIR_OR_CSV", type=PATH)
def check(path: Path) -> None:
    """Audit a result folder, or any Batsim-style jobs.csv.

    The exit status is 1 if there are faults.
    """
    from simsched.results.check.audit import audit

    found = audit(path)
    for fault in found.faults[:_MOST_FAULTS_SHOWN]:
        click.echo(fault)
    count = len(found.faults)
    shown = f", the first {_MOST_FAULTS_SHOWN} shown" * (count > _MOST_FAULTS_SHOWN)
    click.echo(f"Checked {found.checked}: {count or 'no'} fault{'s' * (count != 1)}{shown}.")
    raise click.exceptions.Exit(1 if count else 0)


COMMANDS = (check,)

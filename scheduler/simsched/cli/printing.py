"""Plain tables for the terminal."""

from collections.abc import Sequence
from pathlib import Path

import click

from simsched.files.disk import check_output, encoded, write_output


def print_rows(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """Columns are as wide as their cells. Those in `right` are aligned on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if position in right else cell.ljust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo("  ".join(cells).rstrip())


def write_or_print(text: str, out: Path | None, force: bool, inputs: Sequence[Path] = ()) -> None:
    if out:
        data = encoded(text, out)
        check_output(out, data, inputs, force=force)
        write_output(out, data)
        click.echo(f"Wrote {out}", err=True)
    else:
        click.echo(text, nl=False)

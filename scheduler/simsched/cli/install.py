"""The commands that complete an installation."""

from pathlib import Path

import click

from simsched.base.errors import InputError
from simsched.cli.flags import PATH, force_file
from simsched.files.disk import write_bytes

_SAMPLE_FOLDERS = ("platforms", "deployments", "workloads", "studies")


@click.command()
def setup() -> None:
    """Build SimGrid, once, and print the folder that holds it."""
    from simsched.engine.launch import ensure_simgrid

    click.echo(ensure_simgrid())


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@force_file
def examples(folder: Path, force: bool) -> None:
    """Copy the sample platforms, workloads and studies into a folder."""
    package = Path(__file__).parents[1]
    source = package / "samples" if (package / "samples").is_dir() else package.parents[1]
    copies = {
        folder / path.relative_to(source): path.read_bytes()
        for name in _SAMPLE_FOLDERS
        for path in sorted((source / name).rglob("*"))
        if path.is_file()
    }
    for path, content in copies.items():
        if not force and path.is_file() and path.read_bytes() != content:
            raise InputError(
                f"{path} exists and differs from the sample; "
                "choose another folder, or replace it with --force"
            )
    for path, content in copies.items():
        write_bytes(path, content)
    click.echo(f"Copied {len(copies)} files to {folder.absolute()}. From there, try:")
    click.echo("simsched batch platforms/cluster.xml workloads/trace.swf")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete these commands."""
    from click.shell_completion import shell_complete

    shell_complete(
        context.find_root().command, {}, "simsched", "_SIMSCHED_COMPLETE", f"{shell}_source"
    )


COMMANDS = (setup, examples, completion)

"""The `simsched` command, and its exit statuses."""

import gc
import logging
import os
import signal
import sys

import click

from simsched.base.errors import InputError, SimschedError
from simsched.cli import install, look, planning, simulate, studies
from simsched.cli.generate import generate
from simsched.cli.help import GroupedCommands
from simsched.cli.platform import platform
from simsched.version import __version__


@click.group(
    cls=GroupedCommands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="simsched", message="%(prog)s %(version)s")
def simsched() -> None:
    """What would this scheduling policy do, on this platform, with this workload?

    To begin, run `simsched examples .` and then the command that it prints.
    """


for command in (
    *simulate.COMMANDS,
    *studies.COMMANDS,
    *planning.COMMANDS,
    *look.COMMANDS,
    platform,
    generate,
    *install.COMMANDS,
):
    simsched.add_command(command)


def main() -> None:
    # A thread pool for linear algebra would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that we tidy up
    # Inputs and tables are millions of objects in no cycle; collecting would only visit them.
    gc.set_threshold(1_000_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    try:
        return int(simsched.main(arguments, "simsched", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "simsched"
        return _fail(f"{error.format_message()} See `{command} --help`.", 2)
    except SimschedError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted", 130)
    except MemoryError:
        return _fail("out of memory; use a smaller workload or platform", 1)
    except OSError as error:
        return _fail(f"{error.filename or 'output'}: {error.strerror}", 1)


def _fail(message: str, status: int) -> int:
    click.echo(f"simsched: {message}", err=True)
    return status

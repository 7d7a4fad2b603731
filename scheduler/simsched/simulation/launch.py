"""From the caller's process to a master actor that runs on a loaded platform."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from simsched.common.files import write_text
from simsched.common.progress import progress_bar
from simsched.platform.model import Platform
from simsched.simulation import recipe
from simsched.simulation.child import Parent, run_in_child

if TYPE_CHECKING:
    from simsched.simulation.world import World

T = TypeVar("T")


def ensure_simgrid() -> Path:
    folder = recipe.simgrid_dir()
    if not recipe.is_built(folder):
        from simsched.simulation.build import build_once

        build_once(folder)
    return folder


def launch(
    platform: Platform,
    settings: Sequence[str],
    master: Callable[["World"], T],
    total: int,
    origin: float = 0.0,
) -> T:
    """Run `master` as an actor in a child process, where alone `simgrid` can be imported.

    `total` is what its progress counts up to, and `origin` the time at which SimGrid starts.
    """
    folder = ensure_simgrid()

    def simulate(parent: Parent) -> None:
        sys.path.insert(0, str(folder))
        from simsched.simulation.world import World

        World(platform, copy, settings, parent, origin).run(master)

    with (
        tempfile.TemporaryDirectory(prefix="simsched-") as scratch,
        progress_bar("Simulating", total) as advance,
    ):
        copy = Path(scratch, "platform.xml")
        write_text(copy, platform.xml)
        result: T = run_in_child(simulate, advance)
    return result

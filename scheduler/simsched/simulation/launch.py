"""From the caller's process to a master actor that runs on a loaded platform."""

import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from simsched.common.files import write_text
from simsched.common.progress import progress_bar
from simsched.common.rules import Spec, is_users
from simsched.options.shared import RunOptions
from simsched.platform.model import Platform
from simsched.simulation import recipe
from simsched.simulation.child import Parent, run_in_child

if TYPE_CHECKING:
    from simsched.simulation.world import World

T = TypeVar("T", covariant=True)


def ensure_simgrid() -> Path:
    folder = recipe.simgrid_dir()
    if not recipe.is_built(folder):
        from simsched.simulation.build import build_once

        build_once(folder)
    return folder


class Plan(Protocol[T]):
    """Everything that one simulation needs, besides the platform."""

    @property
    def options(self) -> RunOptions: ...

    @property
    def origin(self) -> float:
        """The time on the workload's clock at which SimGrid starts."""

    @property
    def settings(self) -> Sequence[str]:
        """For SimGrid, before those of `--cfg`."""

    def run(self, world: "World") -> T:
        """The master actor. It runs in the child, where alone `simgrid` can be imported."""


def launch(platform: Platform, plan: Plan[T], total: int) -> T:
    """`total` is what the master's progress counts up to."""
    folder = ensure_simgrid()

    def simulate(parent: Parent) -> None:
        sys.path.insert(0, str(folder))
        from simsched.simulation.world import World

        random.seed(plan.options.seed)  # for users' rules
        for rule in filter(is_users, plan.options.rules()):
            np.random.seed(plan.options.seed % 2**32)
            if isinstance(rule, str) and (file := Spec.parse(rule).file):
                sys.path.append(str(file.absolute().parent))
        World(platform, copy, [*plan.settings, *plan.options.cfg], parent, plan.origin).run(
            plan.run
        )

    with (
        tempfile.TemporaryDirectory(prefix="simsched-") as scratch,
        progress_bar("Simulating", total) as advance,
    ):
        copy = Path(scratch, "platform.xml")
        write_text(copy, platform.xml)
        result: T = run_in_child(simulate, advance)
    return result

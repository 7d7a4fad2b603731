"""From the caller's process to a master actor that runs on a loaded platform."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from simsched.base.notes import note_inert
from simsched.base.progress import progress_bar
from simsched.base.rule_log import Row
from simsched.base.rules import Spec, is_users
from simsched.base.seeds import has_been_drawn_from, seed_for_loading, seed_for_running
from simsched.core.simulation import Plan, Probe, StateMachine
from simsched.engine.build import recipe
from simsched.engine.child import Parent, run_in_child
from simsched.files.disk import write_text
from simsched.options.shared import RunOptions

if TYPE_CHECKING:
    from simsched.engine.world import World

P = TypeVar("P", bound=Plan)
R = TypeVar("R")
T = TypeVar("T")


def ensure_simgrid() -> Path:
    folder = recipe.simgrid_dir()
    if not recipe.is_built(folder):
        from simsched.engine.build.compile import build_once

        build_once(folder)
    return folder


def preload_simgrid() -> None:
    """For a process of our own that launches many simulations, which inherit the modules."""
    sys.path.insert(0, str(ensure_simgrid()))
    import_module("simsched.engine.master")


class RulesRecord(NamedTuple):
    """What the rules did besides deciding."""

    logged: list[Row]
    drew_at_random: bool


def simulate(
    plan: P, load_rules: Callable[[], R], kind: Callable[[P, R, Probe], StateMachine[T]]
) -> tuple[T, RulesRecord]:
    """Run a plan under the state machine of its kind."""

    def master(world: "World", rules: R) -> tuple[T, RulesRecord]:
        from simsched.engine.master import run_master

        outcome, logged = run_master(world, partial(kind, plan, rules))
        return outcome, RulesRecord(logged, has_been_drawn_from(plan.options.seed))

    return launch(plan, load_rules, master)


def launch(plan: Plan, load_rules: Callable[[], R], master: Callable[["World", R], T]) -> T:
    """Run `master` as an actor in a child process. Only there can `simgrid` be imported.

    The rules are loaded there too, because the threads that they start would not survive a fork.
    """
    folder, platform = ensure_simgrid(), plan.platform
    # Actors share the master's Python, so SimGrid must run them one at a time.
    parallel = [setting for setting in plan.options.cfg if setting.startswith("contexts/nthreads")]
    for setting in parallel:
        note_inert("cfg", f"--cfg {setting} has no effect: actors run one at a time.")
    settings = [
        setting for setting in (*plan.settings, *plan.options.cfg) if setting not in parallel
    ]

    def in_child(parent: Parent) -> None:
        sys.path.insert(0, str(folder))
        from simsched.engine.world import World

        rules = _loaded(load_rules, plan.options)
        world = World(platform, copy, settings, parent, plan.origin, plan.options.seed)
        world.run(lambda world: master(world, rules))

    with (
        tempfile.TemporaryDirectory(prefix="simsched-") as scratch,
        progress_bar("Simulating", plan.size) as advance,
    ):
        copy = Path(scratch, "platform.xml")
        write_text(copy, platform.xml)
        result: T = run_in_child(in_child, advance)
    return result


def try_loading(load_rules: Callable[[], object], options: RunOptions) -> None:
    """Raise whatever loading the rules would raise. Nothing of them enters this process."""

    def in_child(parent: Parent) -> None:
        _loaded(load_rules, options)

    run_in_child(in_child, lambda done: None)


def _loaded(load_rules: Callable[[], R], options: RunOptions) -> R:
    """This changes the whole process, so it is for a child."""
    if options.has_users_code():
        from threadpoolctl import threadpool_limits

        # If the caller has used OpenMP, then its pool is dead here, and one thread needs no pool.
        threadpool_limits(1, "openmp")
    seed_for_loading(options.seed)
    rules = load_rules()
    seed_for_running(options.seed)
    for rule in filter(is_users, options.rules()):
        if isinstance(rule, str) and (file := Spec.parse(rule).file):
            sys.path.append(str(file.absolute().parent))  # for what it imports later
    return rules

"""What the three kinds of run do alike."""

import inspect
import os
import platform as python
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import InputError
from simsched.base.notes import note
from simsched.base.processors import format_runs
from simsched.base.rule_log import Row, log_table
from simsched.base.rules import Spec
from simsched.base.states import Flags
from simsched.base.tables import Table, from_rows, text
from simsched.engine.build.recipe import SIMGRID_VERSION
from simsched.files.disk import PathLike, fingerprint
from simsched.files.rules import RuleKind
from simsched.options.declare import Options, file
from simsched.options.shared import RunOptions
from simsched.platform.load import load_platform
from simsched.platform.model import Platform
from simsched.results.energy.meter import Energy
from simsched.runs.energy import HostHistory, energy_metrics_and_tables
from simsched.runs.outage_table import outage_table
from simsched.runs.power import set_wattages
from simsched.runs.result import Result, new_result

F = TypeVar("F", bound=Callable[..., Any])
_FLAG_COLUMNS = {"host": "text", "time": "number", "evidence": "text"}


def takes(options: type[Options]) -> Callable[[F], F]:
    """Show the options in `help()` and in completion, in place of `**options`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.declared().items()
        ]
        fixed = list(signature.parameters.values())[:-1]
        function.__dict__["__signature__"] = signature.replace(parameters=fixed + keywords)
        return function

    return decorate


def load_site(platform: PathLike, options: RunOptions) -> Platform:
    site = load_platform(file(platform), options.deployment)
    set_wattages(site, options)
    if options.stragglers:
        # A shuffle, so that a larger fraction slows the same workers and more.
        drawn = np.random.default_rng([options.seed, 3]).permutation(len(site.workers))
        slowed = round(options.stragglers.first * len(site.workers))
        for worker in drawn[:slowed]:
            site.workers[worker].slowdown = options.stragglers.second
        if options.stragglers.first and not slowed:
            note(f"--stragglers: that share of {len(drawn)} workers rounds to none.")
    return site


def load_steady_site(platform: PathLike, deployment: Path | None) -> Platform:
    """For a plan that is made without a simulation, in which every worker is always there."""
    site = load_platform(file(platform), deployment)
    for host in site.workers:
        if host.joins or host.leaves < np.inf:
            raise InputError(
                f"{deployment or site.path}: worker {host.name!r} has a start_time or a kill_time, "
                "which only a simulation can follow; remove the time, or the worker"
            )
    return site


def note_unlimited_memory(resources: Mapping[str, Column]) -> None:
    """For a workload that asks for memory."""
    if np.isinf(resources["memory"]).all():
        note("The workload asks for memory, but no worker has a memory property, so any fits.")


def input_files(platform: Platform, workload: Path | None, options: Options) -> dict[str, Path]:
    """Every file that a run reads, by the part it plays."""
    files = platform.files | ({"workload": workload} if workload else {})
    for name, option in options.declared().items():
        value = getattr(options, name)
        if isinstance(option.convert, RuleKind) and isinstance(value, str):
            value = option.convert.file_read_by(Spec.parse(value))
        if isinstance(value, Path):
            files[name] = value
    return files


def fingerprints(platform: Platform, workload: Path | str, options: Options) -> dict[str, Any]:
    """`workload` is a file, or else a generator's name."""
    files = input_files(platform, workload if isinstance(workload, Path) else None, options)
    inputs: dict[str, Any] = {part: fingerprint(path) for part, path in files.items()}
    inputs.setdefault("workload", {"name": str(workload), "sha256": None})
    return inputs


def command(kind: str, platform: PathLike, workload: PathLike, options: Options) -> list[str]:
    """What repeats a run. A full path would tie the result to one machine, so it is cut short."""
    inputs = (os.path.basename(p) if os.path.isabs(p) else str(p) for p in (platform, workload))
    return ["simsched", kind, *inputs, *options.as_flags(options.recorded())]


@dataclass(frozen=True)
class Workers:
    """The workers, and what the run learnt about them."""

    history: HostHistory
    resources: Mapping[str, Column]
    flags: Flags
    energy: Energy | None

    def failures(self) -> int:
        """A worker that joins late is down until then, but it has not failed."""
        since, hosts = self.history.counted_from, self.history.machine.hosts
        outages = self.history.outages
        late = {o.worker for o in outages if hosts[o.worker].joins and o.down >= since}
        return sum(outage.times_since(since) for outage in outages) - len(late)

    def tables(self) -> dict[str, Table]:
        resources, machine = self.resources, self.history.machine
        hosts = machine.hosts
        flagged = [(hosts[host].name, *flag) for host, flag in self.flags.items()]
        return {
            "outages": outage_table(self.history.outages, resources["name"]),
            "hosts": {
                "host": resources["name"],
                "processors": text(format_runs([run]) for run in pairwise(machine.firsts)),
                **{name: resources[name] for name in ("speed", "cores", "gpus", "fpgas")},
                "memory": np.where(np.isinf(resources["memory"]), np.nan, resources["memory"]),
                "architecture": resources["architecture"],
                "slowdown": np.array([host.slowdown for host in hosts]),
                "gpu_model": resources["gpu_model"],
                **({"energy": self.energy.of_hosts} if self.energy else {}),
            },
            "stragglers": from_rows(_FLAG_COLUMNS, flagged),
        }


def run_result(
    kind: str,
    tables: dict[str, Table],
    workers: Workers,
    *,
    options: Options,
    metrics: dict[str, Any],
    logged: list[Row],
    **more: Any,
) -> Result:
    energy_metrics, energy_tables = energy_metrics_and_tables(workers.history, workers.energy)
    return new_result(
        kind,
        tables | workers.tables() | energy_tables | ({"log": log_table(logged)} if logged else {}),
        options=options.recorded(),
        metrics=metrics
        | {
            "stragglers_detected": len(workers.flags),
            "host_failures": workers.failures(),
        }
        | energy_metrics,
        versions={"simgrid": SIMGRID_VERSION, "python": python.python_version()},
        **more,
    )

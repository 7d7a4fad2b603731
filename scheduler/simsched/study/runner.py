"""Checking a study's variants, and doing those of its runs that are not done already."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from simsched.base import units
from simsched.base.errors import InputError, SimschedError, SimulationError, located
from simsched.base.extras import require_extra
from simsched.base.notes import counted, keeping_notes_apart, note
from simsched.base.private_paths import distinct_names, prose_without_folders
from simsched.base.progress import log, progress_bar
from simsched.base.tables import Table, from_rows
from simsched.files.disk import Fingerprint, PathLike
from simsched.options.declare import file
from simsched.results.folder import check_destination
from simsched.results.metrics.catalog import METRICS
from simsched.runs.kinds import KINDS
from simsched.runs.result import Result
from simsched.study.execute import Outcome, run_locally
from simsched.study.inputs import StudyFiles
from simsched.study.journal import Journal
from simsched.study.model import Study, StudyRun, name_of
from simsched.study.remote import run_on_dask
from simsched.study.same_work import SameWork


@dataclass(frozen=True)
class DoneRuns:
    study: Study
    runs: list[StudyRun]
    outcomes: list[Outcome]
    keys: list[str]  # by which a later study finds them again

    @cached_property
    def table(self) -> Table:
        """This is `runs.csv`."""
        metrics = METRICS[self.study.kind]
        types = dict.fromkeys(self.study.axes, "text") | {"seed": "integer", "window": "integer"}
        types |= {"status": "text", **dict.fromkeys(metrics, "number"), "error": "text"}
        rows = []
        for run, outcome in zip(self.runs, self.outcomes, strict=True):
            values = (math.nan if (v := outcome.metrics.get(m)) is None else v for m in metrics)
            status = "failed" if outcome.error else "ok"
            place = (*run.labels.values(), run.seed, run.replicate + 1)
            rows.append((*place, status, *values, outcome.error))
        table = from_rows(types, rows)
        if not self.study.windows:
            del table["window"]
        return table

    def refuse_if_all_failed(self) -> None:
        if all(outcome.error for outcome in self.outcomes):
            failure = InputError if self.outcomes[0].bad_input else SimulationError
            raise failure(f"every run failed; the first: {self.outcomes[0].error}")


class Runner:
    """It runs a study, or parts of it, and keeps the finished runs until the result is saved."""

    def __init__(
        self,
        study: Study,
        outline: Mapping[str, Any],
        *,
        out: PathLike | None,
        force: bool,
        resume: bool,
        processes: int | None,
        dask: str | None,
    ) -> None:
        """`outline` is what is known of the result's summary."""
        if dask:
            require_extra("dask", "--dask")
        if resume and out is None:
            note("--resume has no effect without --out, which is where runs are kept.")
        with located("--processes"):
            self._processes = None if processes is None else units.count(processes)
        self._dask, self._inputs = dask, StudyFiles()
        self._same_work = SameWork(study, self._inputs)
        self._files: dict[Path, Fingerprint] = {}
        self._force = force
        self._folder = None if out is None else file(out)
        if self._folder:
            check_destination(self._folder, outline, force=force)
        self._journal = Journal(self._folder, study.kind, resume=resume)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        """Say how a study that was cut short can go on."""
        was_interrupted = isinstance(error, KeyboardInterrupt | SystemExit)
        if self._journal.recorded and (was_interrupted or isinstance(error, SimulationError)):
            kept = counted(self._journal.recorded, "new run")
            log.warning("Kept %s. To go on, give the same command with --resume.", kept)
        elif was_interrupted and self._folder:
            log.warning("No new run was kept for --resume.")
        elif was_interrupted:
            log.warning("No run is kept. With --out DIR they are, and --resume goes on from them.")

    @property
    def fingerprints(self) -> list[Fingerprint]:
        """Of every file that the runs so far have read."""
        names = distinct_names(map(str, self._files))
        return [
            Fingerprint(path, names[str(path)], each["sha256"])
            for path, each in self._files.items()
        ]

    def check(self, study: Study) -> None:
        """Refuse a variant that could run on no instance, before any time is spent on others."""
        runs, keys = self._runs_and_keys(replace(study, replicates=study.replicates[:1]))
        by_variant = defaultdict(list)
        for run, key in zip(runs, keys, strict=True):
            labels = {a: x for a, x in run.labels.items() if a not in study.instance_axes}
            by_variant[name_of(labels, always_axis=True)].append((run, key))
        for name, its_runs in by_variant.items():
            if not any(key in self._journal.outcomes for _, key in its_runs):
                self._check_variant(name, [run for run, _ in its_runs])

    def run(
        self, study: Study, *, label: str = "Runs", says_what_is_done: bool = False
    ) -> DoneRuns:
        runs, keys = self._runs_and_keys(study)
        known = self._journal.outcomes
        outcomes = {number: known[key] for number, key in enumerate(keys) if key in known}
        if outcomes and says_what_is_done:
            log.warning("%d of the %d runs are done already.", len(outcomes), len(keys))
        if self._journal.resumable.intersection(keys):
            log.warning(
                "The runs of your own rules are done again, since what they read may have "
                "changed. If it has not, --resume reuses them."
            )
            self._journal.resumable.clear()
        missing = {number: run for number, run in enumerate(runs) if number not in outcomes}
        for number, outcome in self._execute(missing, label):
            outcomes[number] = outcome
            if keys[number] and not outcome.error:
                self._journal.record(keys[number], outcome)
        return DoneRuns(study, runs, [outcomes[number] for number in range(len(runs))], keys)

    def save(self, result: Result) -> None:
        if self._folder:
            result.save(self._folder, force=self._force)
            self._journal.discard()

    def _runs_and_keys(self, study: Study) -> tuple[list[StudyRun], list[str]]:
        runs = list(map(self._same_work.applied_to, study.runs()))
        for run in runs:
            paths = [*self._inputs.files(run).values(), *self._inputs.found_by_rules(run)]
            self._inputs.watch.add(paths)
            self._files |= {path: self._inputs.fingerprint(path) for path in paths}
        return runs, list(map(self._inputs.key, runs))

    def _check_variant(self, name: str, runs: list[StudyRun]) -> None:
        # On a cluster, a rule may import what only the workers have.
        faults = InputError if self._dask else SimschedError
        kind, errors = KINDS[runs[0].kind], []
        for run in runs:
            try:
                with keeping_notes_apart():
                    inputs = run.settings["platform"], run.settings["workload"]
                    kind.check(*inputs, kind.options.of(run.options), self._inputs.cache)
                return
            except faults as error:
                errors.append(error)
            except SimschedError:
                return
        raise type(errors[0])(f"{name}: {errors[0]}" if name else str(errors[0]))

    def _execute(self, runs: dict[int, StudyRun], label: str) -> Iterator[tuple[int, Outcome]]:
        if not runs:
            return
        inputs = self._inputs
        files = {number: list(inputs.files(run).values()) for number, run in runs.items()}
        found = {number: inputs.found_by_rules(run) for number, run in runs.items()}
        if self._dask:
            outcomes = run_on_dask(runs, files, inputs.watch, self._dask)
        else:
            outcomes = run_locally(runs, inputs.cache, self._processes)
        with closing(outcomes), progress_bar(label, len(runs)) as advance:
            for done, (number, outcome) in enumerate(outcomes, 1):
                read = files[number] + found[number]
                # A cluster has its own copy of the files that were sent to it.
                inputs.watch.refuse_changes(found[number] if self._dask else read)
                yield number, _without_full_paths(outcome, read)
                advance(done)


def _without_full_paths(outcome: Outcome, files: list[Path]) -> Outcome:
    error, *notes = (prose_without_folders(text, files) for text in (outcome.error, *outcome.notes))
    return replace(outcome, error=error, notes=notes)

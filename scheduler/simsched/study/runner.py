"""Checking a study's variants, and doing those of its runs that are not done already."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from simsched.base import units
from simsched.base.errors import InputError, SimschedError, SimulationError, located, require_extra
from simsched.base.notes import Notes, counted, keeping_notes_apart, note
from simsched.base.private_paths import prose_without_folders
from simsched.base.progress import log, progress_bar
from simsched.base.tables import Table, as_rows, text
from simsched.files.disk import PathLike, unwritable
from simsched.options.declare import file
from simsched.results.folder import check_destination
from simsched.results.metrics.catalog import METRICS
from simsched.runs.kinds import KINDS
from simsched.runs.result import Result, json_number, load_result
from simsched.study.execute import Outcome, run_locally
from simsched.study.inputs import OF_A_USERS_RULE, RunFiles, StudyFiles
from simsched.study.model import Study, StudyRun, name_of
from simsched.study.remote import run_on_dask
from simsched.study.same_work import SameWork

# Each table of runs that a result may have, and where its summary has their keys.
_KEYS_OF_TABLE = {"runs": "run_keys", "tuning_runs": "tuning_run_keys"}
# After this line, earlier runs of users' rules are void, even for --resume.
_AFRESH = b"afresh"


@dataclass(frozen=True)
class DoneRuns:
    study: Study
    runs: list[StudyRun]
    outcomes: list[Outcome]
    keys: list[str]  # by which a later study finds them again

    @cached_property
    def table(self) -> Table:
        """This is `runs.csv`."""
        table = {axis: text(run.labels[axis] for run in self.runs) for axis in self.study.axes}
        table["seed"] = np.array([run.seed for run in self.runs])
        if self.study.windows:
            table["window"] = np.array([run.replicate + 1 for run in self.runs])
        table["status"] = text("failed" if each.error else "ok" for each in self.outcomes)
        for name in METRICS[self.study.kind]:  # None becomes NaN
            table[name] = np.array([each.metrics.get(name) for each in self.outcomes], float)
        table["error"] = text(each.error for each in self.outcomes)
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
        self._dask = dask
        self.inputs = StudyFiles()
        self._same_work = SameWork(study, self.inputs)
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

    def check(self, study: Study) -> None:
        """Refuse a variant that could run on no instance, before any time is spent on others."""
        by_variant = defaultdict(list)
        done = set()
        for run in self._runs_of(replace(study, replicates=study.replicates[:1])):
            labels = {a: x for a, x in run.labels.items() if a not in study.instance_axes}
            name = name_of(labels, always_axis=True)
            by_variant[name].append(run)
            if self.inputs.key(run, self.inputs.of(run)) in self._journal.outcomes:
                done.add(name)
        for name, runs in by_variant.items():
            if name not in done:
                self._check_variant(name, runs)

    def run(
        self, study: Study, *, label: str = "Runs", says_what_is_done: bool = False
    ) -> DoneRuns:
        runs = self._runs_of(study)
        files = list(map(self.inputs.of, runs))
        keys = list(map(self.inputs.key, runs, files))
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
        for number, outcome in self._execute(missing, files, label):
            outcomes[number] = outcome
            if keys[number] and not outcome.error:
                self._journal.record(keys[number], outcome)
        return DoneRuns(study, runs, [outcomes[number] for number in range(len(runs))], keys)

    def save(self, result: Result) -> None:
        if self._folder:
            result.save(self._folder, force=self._force)
            self._journal.discard()

    def _runs_of(self, study: Study) -> list[StudyRun]:
        return list(map(self._same_work.applied_to, study.runs()))

    def _check_variant(self, name: str, runs: list[StudyRun]) -> None:
        # On a cluster, a rule may import what only the workers have.
        faults = InputError if self._dask else SimschedError
        errors = []
        for run in runs:
            try:
                with keeping_notes_apart():
                    KINDS[run.kind].check(*run.inputs, run.options, self.inputs.cache)
                return
            except faults as error:
                errors.append(error)
            except SimschedError:
                return
        raise type(errors[0])(f"{name}: {errors[0]}" if name else str(errors[0]))

    def _execute(
        self, runs: dict[int, StudyRun], files: list[RunFiles], label: str
    ) -> Iterator[tuple[int, Outcome]]:
        if not runs:
            return
        if self._dask:
            outcomes = run_on_dask(runs, files, self.inputs, self._dask)
        else:
            outcomes = run_locally(runs, self.inputs.cache, self._processes)
        with closing(outcomes), progress_bar(label, len(runs)) as advance:
            for done, (number, outcome) in enumerate(outcomes, 1):
                read = files[number]
                # A cluster has its own copy of the files that were sent to it.
                self.inputs.refuse_changes(read.found if self._dask else read.paths)
                yield number, outcome.reworded(partial(prose_without_folders, files=read.paths))
                advance(done)


class Journal:
    """The runs that need not be done again.

    They go to a file beside the result folder, which appears only when it is whole.
    """

    def __init__(self, out: Path | None, kind: str, *, resume: bool) -> None:
        self.outcomes: dict[str, Outcome] = {}  # by the run's key
        self.recorded = 0  # how many runs it has been given
        self._path = out and out.resolve().with_name(f"{out.resolve().name}.partial.jsonl")
        if out:
            with suppress(InputError):
                self._recall(load_result(out, tables=_KEYS_OF_TABLE), kind)
        if self._path and self._path.is_file():
            for line in self._path.read_bytes().splitlines():
                if line == _AFRESH:
                    self._forget_users_rules()
                with suppress(ValueError, TypeError):  # a line cut short by a kill
                    key, metrics, notes = json.loads(line)
                    self.outcomes[key] = Outcome(metrics, notes=notes)
        self.outcomes.pop("", None)
        self.resumable = set() if resume else self._forget_users_rules()
        self._starts_afresh = not resume

    def _forget_users_rules(self) -> set[str]:
        keys = {key for key in self.outcomes if key.startswith(OF_A_USERS_RULE)}
        for key in keys:
            del self.outcomes[key]
        return keys

    def _recall(self, earlier: Result, kind: str) -> None:
        if earlier.kind != "study" or earlier.options["kind"] != kind:
            return
        options = earlier.summary.get("inert_options_of_runs", {})
        notes: defaultdict[str, Notes] = defaultdict(dict)
        for said, numbers in earlier.summary.get("runs_by_note", {}).items():
            for number in numbers:
                notes[earlier.summary["run_keys"][number - 1]][said] = options.get(said)
        for name, table in earlier.tables.items():
            keys = earlier.summary[_KEYS_OF_TABLE[name]]
            for row, key in zip(as_rows(table), keys, strict=False):
                if row["status"] == "ok" and row.keys() >= METRICS[kind].keys():
                    metrics = {metric: json_number(row[metric]) for metric in METRICS[kind]}
                    self.outcomes[key] = Outcome(metrics, notes=notes[key])

    def record(self, key: str, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        if not self._path:
            return
        lines = [json.dumps([key, outcome.metrics, outcome.notes]).encode()]
        if self._starts_afresh and key.startswith(OF_A_USERS_RULE):
            lines.insert(0, _AFRESH)
            self._starts_afresh = False
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"".join(b"\n" + line for line in lines))
        except OSError as error:
            raise unwritable(self._path, error) from None
        self.recorded += 1

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

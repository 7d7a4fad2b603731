"""The runs that need not be done again."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from simsched.base.errors import InputError
from simsched.base.tables import as_rows
from simsched.files.disk import unwritable
from simsched.results.metrics.catalog import METRICS
from simsched.runs.result import Result, json_number, load_result
from simsched.study.execute import Outcome

# Each table of runs that a result may have, and where its summary has their keys.
_KEYS_OF_TABLE = {"runs": "run_keys", "tuning_runs": "tuning_run_keys"}
# Such a key begins so. It cannot stand for all that its run read, since a rule may read anything.
OF_A_USERS_RULE = "own-"
# After this line, earlier runs of users' rules are void, even for --resume.
_AFRESH = b"afresh"


def runs_by_note(outcomes: list[Outcome]) -> dict[str, list[int]]:
    """For each note, the rows of `runs.csv` that gave it, counted from 1."""
    rows = defaultdict(list)
    for number, outcome in enumerate(outcomes, 1):
        for text in outcome.notes:
            rows[text].append(number)
    return dict(rows)


class Journal:
    """Finished runs go to a file beside the result folder, which appears only when it is whole."""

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
                    key, metrics, notes, inert = json.loads(line)
                    self.outcomes[key] = Outcome(metrics, notes=notes, inert_options=inert)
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
        notes = defaultdict(list)
        for text, numbers in earlier.summary.get("runs_by_note", {}).items():
            for key in {earlier.summary["run_keys"][number - 1] for number in numbers}:
                notes[key].append(text)
        options = earlier.summary.get("inert_options_of_runs", {})
        for name, table in earlier.tables.items():
            for row, key in zip(
                as_rows(table), earlier.summary[_KEYS_OF_TABLE[name]], strict=False
            ):
                if row["status"] == "ok" and row.keys() >= METRICS[kind].keys():
                    metrics = {metric: json_number(row[metric]) for metric in METRICS[kind]}
                    inert = {text: options[text] for text in notes[key] if text in options}
                    self.outcomes[key] = Outcome(metrics, notes=notes[key], inert_options=inert)

    def record(self, key: str, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        if not self._path:
            return
        lines = [json.dumps([key, outcome.metrics, outcome.notes, outcome.inert_options]).encode()]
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

"""From a study's finished runs to its result."""

import re
from collections import Counter, defaultdict
from typing import Any

import scipy

from simsched.base.notes import note
from simsched.base.private_paths import distinct_names, without_folders
from simsched.base.tables import Table
from simsched.engine.build.recipe import SIMGRID_VERSION
from simsched.options.declare import as_json
from simsched.runs.kinds import KINDS
from simsched.runs.result import Result, new_result
from simsched.study.journal import runs_by_note
from simsched.study.model import VARIANT, Study
from simsched.study.ranking import Findings
from simsched.study.runner import DoneRuns

_ADDING_A_TABLE = ("log_decisions", "snapshot_at")
_MOST_NOTES_ALIKE = 3
# What differs between two runs' notes of one kind: the file in front, and the amounts.
_PARTICULARS = re.compile(r"^\S+: |\d\S*( tasks?| jobs?| hosts?)?")


def study_result(
    done: DoneRuns, findings: Findings, files: list[Any], more_tables: dict[str, Table], **more: Any
) -> Result:
    _pass_on_notes(done)
    _note_tables_not_kept(done)
    failed = sum(bool(outcome.error) for outcome in done.outcomes)
    return new_result(
        "study",
        {"runs": done.table, **findings.tables, **more_tables},
        options=_recorded_options(done),
        inputs={f"file {number}": entry for number, entry in enumerate(files, 1)},
        metrics={"runs": len(done.runs), "failed_runs": failed},
        versions={"simgrid": SIMGRID_VERSION, "scipy": scipy.__version__},
        verdict=findings.verdict,
        instance_verdicts=findings.instance_verdicts,
        warnings=findings.warnings,
        difference_confidence=findings.confidence,
        run_keys=done.keys,
        runs_by_note=runs_by_note(done.outcomes),
        inert_options_of_runs=_inert_options(done),
        **more,
    )


def outline_of(study: Study) -> dict[str, Any]:
    """What is known of its summary before any run."""
    options = {name: without_folders(as_json(value)) for name, value in study.fixed.items()}
    vary = {axis: list(values) for axis, values in study.axes.items()}
    return {"kind": "study", "options": options | {"kind": study.kind, "vary": vary}}


def as_recorded(bundles: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As a summary holds them: in JSON, and with only the folders that tell files apart."""
    plain = [{name: as_json(value) for name, value in bundle.items()} for bundle in bundles]
    names = distinct_names(v for bundle in plain for v in bundle.values() if isinstance(v, str))
    return [
        {name: names[v] if isinstance(v, str) else without_folders(v) for name, v in bundle.items()}
        for bundle in plain
    ]


def _recorded_options(done: DoneRuns) -> dict[str, Any]:
    study = done.study
    options: dict[str, Any] = outline_of(study)["options"] | {
        f"{study.replicate_name}s": len(study.replicates),
        "metric": study.metric,
        "negligible": study.negligible,
        "baseline": study.baseline,
        "within": study.within,
    }
    if study.against:
        options["against"] = study.against
    if VARIANT in study.axes:
        variants = study.axes[VARIANT]
        options["variants"] = dict(zip(variants, as_recorded(list(variants.values())), strict=True))
    if len(speeds := {run.settings.get("reference_speed") for run in done.runs}) == 1:
        options["reference_speed"] = speeds.pop()
    return options


def _note_tables_not_kept(done: DoneRuns) -> None:
    options = KINDS[done.study.kind].options
    names = [name for name in _ADDING_A_TABLE if name in options.declared()]
    for run in done.runs:
        for flag in options.of({name: run.settings.get(name) for name in names}).changed(*names):
            note(f"{flag} has no effect in a study, which keeps only the metrics of its runs.")


def _pass_on_notes(done: DoneRuns) -> None:
    """Once each. An option that has no effect is news only if it has none in any run."""
    counts = Counter(text for outcome in done.outcomes for text in outcome.notes)
    inert_options = _inert_options(done)
    never_acted = {name for name in set(inert_options.values()) if _never_acted(name, done)}
    alike = defaultdict(list)
    for text in counts:
        if text not in inert_options or inert_options[text] in never_acted:
            alike[_PARTICULARS.sub("", text)].append(text)
    for texts in alike.values():
        if len(texts) > _MOST_NOTES_ALIKE:
            runs = sum(counts[text] for text in texts)
            texts = [
                f"{runs} runs each have a note like this (all are in summary.json): {texts[0]}"
            ]
        for text in texts:
            note(text)


def _inert_options(done: DoneRuns) -> dict[str, str]:
    return {text: name for each in done.outcomes for text, name in each.inert_options.items()}


def _never_acted(name: str, done: DoneRuns) -> bool:
    if name in ("seed", "window"):  # the study sets these, and says if its runs are all alike
        return False
    options = KINDS[done.study.kind].options
    return all(
        name in outcome.inert_options.values()
        for run, outcome in zip(done.runs, done.outcomes, strict=True)
        if options.of({name: run.settings.get(name)}).changed(name) and not outcome.error
    )

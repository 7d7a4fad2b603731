"""`simsched.tune`."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from simsched.base.errors import InputError, listing, located
from simsched.base.extras import require_extra
from simsched.base.notes import collecting_notes, counted
from simsched.base.processes import taking_turns
from simsched.base.units import percent
from simsched.files.disk import PathLike
from simsched.options.study import TuneOptions
from simsched.results.metrics.catalog import METRICS
from simsched.runs.result import Result
from simsched.study.axes import label
from simsched.study.definition import define_study
from simsched.study.keys import StudySource, read_keys
from simsched.study.model import VARIANT, Study, name_of
from simsched.study.ranking import analyse
from simsched.study.record import outline_of, study_result
from simsched.study.runner import DoneRuns, Runner
from simsched.study.tuning.gain import TUNED, gain
from simsched.study.tuning.ranges import read_ranges
from simsched.study.tuning.search import Bundle, Search, search, with_variants
from simsched.study.tuning.split import Split, split
from simsched.study.undone import TOLERANCE

_UNTUNED = "untuned"
_REPLICATES_PROBED = 3


@taking_turns()
@collecting_notes()
def tune(
    study: StudySource = None,
    *,
    out: PathLike | None = None,
    processes: int | None = None,
    dask: str | None = None,
    resume: bool = False,
    force: bool = False,
    **keys: Any,
) -> Result:
    """Search the ranges under the study's key `tune`, and test the best on runs that were held out.

    The arguments are those of `compare`. The result is the study of the held-out runs. Its summary
    has the best values under "tuned", and its table `trials` has all that were tried.
    """
    require_extra("tune", "tune")
    given = read_keys(study, keys)
    with ExitStack() as scratch:
        with located(given.path) if given.path else nullcontext():
            options = TuneOptions.of({n: given.values.get(n) for n in TuneOptions.declared()})
            defined = define_study(given, scratch)
            ranges = read_ranges(given, defined)
            rivals, baseline = _rivals(defined, has_baseline=options.baseline is not None)
            extremes = {
                f"{name}={label(value)}": {n: r.extremes[0] for n, r in ranges.items()}
                | {name: value}
                for name, values in ranges.items()
                for value in values.extremes
            }
        outline = outline_of(defined) | {"tuning": {"ranges": ranges}}
        runner = Runner(
            defined, outline, out=out, force=force, resume=resume, processes=processes, dask=dask
        )
        scratch.enter_context(runner)
        runner.check(with_variants(defined, extremes | rivals))
        only_baseline = {baseline: rivals[baseline]}
        parts = split(
            defined, options.holdout, _probe(with_variants(defined, only_baseline), runner)
        )
        found = search(parts.tuning, only_baseline, ranges, options, runner)
        chosen = rivals[baseline] if found.best is None else found.tried[found.best]
        test = with_variants(parts.test, rivals | {TUNED: chosen}, baseline)
        done = runner.run(test, label="The test")

    findings = analyse(test, done.table)
    gained, said = gain(test, findings.groups, by_instance=parts.axis is not None)
    best = {} if found.best is None else {n: ranges[n].recorded(v) for n, v in chosen.items()}
    among_rivals = findings.verdict if len(rivals) > 1 else []
    findings.verdict = [_what_was_found(best, found, parts), said, *among_rivals]
    findings.warnings += _warnings(found)
    result = study_result(
        done,
        findings,
        runner.fingerprints,
        {"trials": found.trials_table(ranges), "tuning_runs": found.runs_table()},
        tuned=best,
        gained=gained,
        tuning={
            "best_trial": None if found.best is None else found.best + 1,
            "ranges": {name: values.summary() for name, values in ranges.items()},
            **{name: getattr(options, name) for name in ("trials", "trials_at_once", "holdout")},
        },
        tuning_run_keys=[key for each in found.rounds for key in each.keys],
    )
    runner.save(result)
    return result


def _rivals(study: Study, *, has_baseline: bool) -> tuple[dict[str, Bundle], str]:
    """What the tuned variant will meet in the test, and which of them is the baseline."""
    rivals: dict[str, Bundle] = {}
    if study.baseline:
        for labels in study.combinations(list(study.baseline)):
            values = study.values(labels)
            rivals[name_of(labels)] = values.pop(VARIANT, {}) | values
    if taken := rivals.keys() & {TUNED, _UNTUNED}:
        raise InputError(f"tune has its own variant named {taken.pop()}; rename yours")
    if has_baseline:
        return rivals, name_of(study.baseline)
    return {_UNTUNED: {}} | rivals, _UNTUNED


def _probe(study: Study, runner: Runner) -> DoneRuns:
    """A few runs on every instance, which show what really differs."""
    probe = replace(study, replicates=study.replicates[:_REPLICATES_PROBED])
    done = runner.run(probe, label="The baseline")
    done.refuse_if_all_failed()
    return done


def _what_was_found(best: dict[str, Any], found: Search, parts: Split) -> str:
    values = ", ".join(f"{name} = {label(value)}" for name, value in best.items())
    tuning = parts.tuning
    if parts.axis:
        part = f"{parts.axis} {listing(tuning.axes[parts.axis], 3)}"
    else:
        part = f"the first {len(tuning.replicates)} {tuning.replicate_name}s"
    more_undone = f"over {percent(TOLERANCE)} more of the work undone"
    if found.best is None:
        return (
            f"None of {len(found.tried)} trials on {part} is chosen: each leaves {more_undone} "
            "than the baseline or another trial. The tuned variant is the baseline."
        )
    said = f"The best of {len(found.tried)} trials on {part} is {values}."
    if barred := int(np.sum(~found.can_win & ~np.isnan(found.ratios))):
        said += f" That passes over {counted(barred, 'trial')} that left {more_undone}."
    sign = -1 if METRICS[tuning.kind][tuning.metric].more_is_better else 1
    is_worse = sign * (found.ratios[found.best] - 1) > 1e-9
    return said + (" Even there it did worse than the baseline." if is_worse else "")


def _warnings(found: Search) -> list[str]:
    errors = [outcome.error for each in found.rounds for outcome in each.outcomes if outcome.error]
    if not errors:
        return []
    cause = errors[0].splitlines()[-1]
    return [f"{len(errors)} runs failed, and their trials do not count: {cause}"]

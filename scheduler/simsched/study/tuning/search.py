"""The search itself. Optuna chooses the trials, and each is a variant of a small study."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import InputError
from simsched.base.tables import Table, text
from simsched.options.study import TuneOptions
from simsched.results.metrics.catalog import METRICS
from simsched.study.axes import label
from simsched.study.model import VARIANT, Study
from simsched.study.ranking import groups_of
from simsched.study.runner import DoneRuns, Runner
from simsched.study.statistics import scales_of
from simsched.study.tuning.ranges import Choices, Range
from simsched.study.undone import Undone

if TYPE_CHECKING:
    import optuna

_RANDOM_TRIALS = 8  # the first ones, which need no results and so all run at once

Bundle = dict[str, Any]


@dataclass(frozen=True)
class Search:
    tried: list[Bundle]
    ratios: Column  # of each trial's metric to the baseline's, or NaN if a run of it gave none
    can_win: Column  # for each trial, whether it did as much of the work as any, and the baseline
    best: int | None  # None if none of them did
    rounds: list[DoneRuns]

    def trials_table(self, ranges: dict[str, Range | Choices]) -> Table:
        table = {"trial": np.arange(1, len(self.tried) + 1)}
        for name, values in ranges.items():
            column = [bundle[name] for bundle in self.tried]
            if isinstance(values, Range):
                table[name] = np.array(column, float)
            else:
                table[name] = text(label(values.recorded(value)) for value in column)
        return table | {"ratio_to_baseline": self.ratios, "can_win": self.can_win.astype(np.int64)}

    def runs_table(self) -> Table:
        return _runs_of(self.rounds)


def with_variants(study: Study, variants: dict[str, Bundle], baseline: str = "") -> Study:
    """The same instances and conditions, with these variants in place of its own."""
    axes = {axis: study.axes[axis] for axis in study.within} | {VARIANT: variants}
    return replace(study, axes=axes, baseline={VARIANT: baseline or next(iter(variants))})


def search(
    study: Study,
    baseline: dict[str, Bundle],
    ranges: dict[str, Range | Choices],
    options: TuneOptions,
    runner: Runner,
) -> Search:
    """The trials depend on the seed alone, so a second search finds its runs done already."""
    from optuna.trial import TrialState

    rounds = [runner.run(with_variants(study, baseline), label="The baseline")]
    scales = scales_of(_baseline_means(rounds[0]))
    tried: list[Bundle] = []
    ratios: list[float] = []
    sign = -1 if METRICS[study.kind][study.metric].more_is_better else 1
    with _optimizer(study) as optimizer:
        while (left := options.trials - len(tried)) > 0:
            count = min(left, options.trials_at_once if tried else _RANDOM_TRIALS)
            trials = [optimizer.ask() for _ in range(count)]
            bundles = {
                f"trial {trial.number + 1}": {
                    n: values.draw(trial, n) for n, values in ranges.items()
                }
                for trial in trials
            }
            progress = f"Trials {len(tried) + 1} to {len(tried) + count} of {options.trials}"
            rounds.append(runner.run(with_variants(study, bundles), label=progress))
            if not tried:
                _refuse_if_all_failed(rounds[-1])
            tried += bundles.values()
            ratios += (_means(rounds[-1]) / scales[:, None]).mean(axis=0).tolist()
            can_win = _can_win(rounds, ratios)
            for trial in trials:
                if math.isnan(ratios[trial.number]):
                    optimizer.tell(trial, state=TrialState.FAIL)
                elif can_win[trial.number]:
                    optimizer.tell(trial, ratios[trial.number])
                else:  # the worst of figures, so that the search looks elsewhere
                    optimizer.tell(trial, sign * math.inf)
    if np.isnan(ratios).all():
        raise InputError(f"no trial gave a {study.metric} in every run; narrow the ranges")
    best = min(np.flatnonzero(can_win).tolist(), key=lambda n: sign * ratios[n], default=None)
    return Search(tried, np.array(ratios), can_win, best, rounds)


def _can_win(rounds: list[DoneRuns], ratios: list[float]) -> Column:
    """For each trial so far. They are rivals of each other, and of the baseline."""
    variants = {name: own for done in rounds for name, own in done.study.axes[VARIANT].items()}
    together = with_variants(rounds[0].study, variants)
    groups = groups_of(together, _runs_of(rounds))
    undone = Undone.mean_of(group.contest.undone for group in groups)
    baseline, *trials = variants
    whole = [name for name, ratio in zip(trials, ratios, strict=True) if not math.isnan(ratio)]
    can_win = set(undone.can_win([baseline, *whole]))
    return np.array([name in can_win for name in trials])


def _runs_of(rounds: list[DoneRuns]) -> Table:
    tables = [done.table for done in rounds]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _refuse_if_all_failed(done: DoneRuns) -> None:
    try:
        done.refuse_if_all_failed()
    except InputError as error:
        hint = ". For whole numbers, give the range step = 1" if "whole" in str(error) else ""
        raise InputError(f"{error}{hint}") from None


def _baseline_means(done: DoneRuns) -> Column:
    means = _means(done)[:, 0]
    if np.isnan(means).any():
        raise InputError(
            f"the baseline gave no {done.study.metric} in some run; "
            "`simsched compare` shows which, and why"
        )
    return means


def _means(done: DoneRuns) -> Column:
    """By instance and variant, since the variant is the last axis."""
    study = done.study
    values = done.table[study.metric].reshape(-1, len(study.axes[VARIANT]), len(study.replicates))
    means: Column = values.mean(axis=-1)
    return means


@contextmanager
def _optimizer(study: Study) -> Iterator["optuna.Study"]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=study.first_seed % 2**32, n_startup_trials=_RANDOM_TRIALS
    )
    more_is_better = METRICS[study.kind][study.metric].more_is_better
    try:
        yield optuna.create_study(
            sampler=sampler, direction="maximize" if more_is_better else "minimize"
        )
    finally:
        optuna.logging.set_verbosity(verbosity)

"""From a study's table of runs to its rankings, verdict and warnings."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import listing
from simsched.base.tables import Table, from_rows
from simsched.results.metrics.catalog import METRICS
from simsched.results.study_view import unit_of
from simsched.study import cautions
from simsched.study.duplicates import outcome_of
from simsched.study.model import Labels, Study, name_of
from simsched.study.overall import Overall, ratios_to_best
from simsched.study.overall_verdict import (
    overall_against_baseline,
    overall_verdict,
    overall_warnings,
)
from simsched.study.statistics import RISK, Contest, interval, risk_per_comparison
from simsched.study.undone import Undone
from simsched.study.verdict import Comparison, against_baseline, is_flattered, verdict

_RANKING_COLUMNS = {
    **dict.fromkeys(["rank", "runs", "mean", "ci_low", "ci_high"], "number"),
    **dict.fromkeys(["diff", "diff_low", "diff_high"], "number"),
    **{"verdict": "text", "negligible": "integer", "ratio_to_best": "number"},
    "flattered": "integer",
    "duplicate": "integer",
}
_OVERALL_COLUMNS = {
    **dict.fromkeys(["rank", "instances", "ratio_to_best", "ci_low", "ci_high"], "number"),
    **{"wins": "number", "mean_rank": "number", "p_value": "number", "verdict": "text"},
    "instances_with_ratio": "number",
    "flattered": "integer",
}
_MOST_SEPARATE_VERDICTS = 5  # beside an overall one


@dataclass(frozen=True)
class Group:
    """The runs on one instance, under one value of each condition."""

    labels: Labels
    members: dict[str, Column]  # each variant's rows in the table of runs
    contest: Contest
    copy_of: Labels | None  # an earlier instance whose runs were the same


@dataclass
class Findings:
    groups: list[Group]
    confidence: float  # of each difference's interval
    tables: dict[str, Table] = field(default_factory=dict)
    verdict: list[str] = field(default_factory=list)
    instance_verdicts: list[str] = field(default_factory=list)  # if too many for the verdict
    warnings: list[str] = field(default_factory=list)


def analyse(study: Study, runs: Table) -> Findings:
    groups = groups_of(study, runs)
    contests = [group.contest for group in groups]
    findings = Findings(groups, 1 - contests[0].risk)
    rows = [row for group in groups for row in _ranking_rows(study, group)]
    findings.tables["ranking"] = from_rows(
        dict.fromkeys(study.axes, "text") | _RANKING_COLUMNS, rows
    )

    unit = unit_of(study.kind, study.metric, runs)
    by_topic = [
        (topic, _place(group.labels) + text)
        for group in groups
        for topic, text in cautions.of_a_contest(study, runs, group.members, group.contest, unit)
    ]
    findings.warnings = [
        *cautions.a_few_of_each(by_topic),
        *cautions.of_the_design(study, contests),
    ]
    if not study.baseline:
        findings.verdict = ["Only the conditions vary, and nothing is ranked across them."]
        return findings

    replicates = f"{study.replicate_name}s"
    findings.verdict = [
        _place(group.labels) + " ".join(verdict(group.contest, study.metric, unit, replicates))
        for group in distinct(groups)
    ]
    findings.warnings += _copies(groups)
    if len(distinct(groups)) > len(study.combinations(study.condition_axes)):
        _add_overall(study, findings)
    elif all(contest.samples and contest.nothing_varies for contest in contests):
        findings.verdict.append(
            "For statistics, use several workloads, seeds with a generator or noise, "
            "or windows of a trace."
        )
    return findings


def groups_of(study: Study, runs: Table) -> list[Group]:
    rows = defaultdict(list)
    for row, labels in enumerate(zip(*(runs[axis] for axis in study.axes), strict=True)):
        rows[labels].append(row)
    variants, places, groups = _variants(study), study.combinations(study.within), []
    first_with: dict[Hashable, Labels] = {}
    for place in places:
        members = {
            name: np.array(rows[tuple((place | labels)[axis] for axis in study.axes)])
            for name, labels in variants.items()
        }
        contest = Contest.of(
            {name: runs[study.metric][chosen] for name, chosen in members.items()},
            name_of(study.baseline),
            more_is_better=bool(METRICS[study.kind][study.metric].more_is_better),
            risk=risk_per_comparison(len(variants), len(places)),
            negligible=study.negligible,
            undone=Undone.of(study, runs, members),
        )
        condition = tuple(place[axis] for axis in study.condition_axes)
        outcome = outcome_of(study, runs, np.concatenate(list(members.values())))
        first = first_with.setdefault((condition, outcome), place)
        is_a_copy = first is not place and bool(contest.samples)
        groups.append(Group(place, members, contest, first if is_a_copy else None))
    return groups


def overall_of(study: Study, groups: list[Group], risk: float) -> Overall:
    """Each group is one instance."""
    means = {
        name_of(group.labels): {name: v.mean() for name, v in group.contest.samples.items()}
        for group in groups
    }
    return Overall.of(
        means,
        more_is_better=groups[0].contest.more_is_better,
        risk=risk,
        negligible=study.negligible,
        undone_on={name_of(group.labels): group.contest.undone for group in groups},
    )


def distinct(groups: list[Group]) -> list[Group]:
    """A second copy of an instance is no more evidence."""
    return [group for group in groups if group.copy_of is None]


def _variants(study: Study) -> dict[str, Labels]:
    return {name_of(labels): labels for labels in study.combinations(list(study.baseline))}


def _place(labels: Labels) -> str:
    return f"With {name_of(labels, always_axis=True)}: " if labels else ""


def _copies(groups: list[Group]) -> Iterator[str]:
    pairs = [
        f"{name_of(group.labels)} repeats {name_of(group.copy_of)}"
        for group in groups
        if group.copy_of is not None
    ]
    if pairs:
        yield (
            f"Identical instances count once, which leaves {len(groups) - len(pairs)} of "
            f"{len(groups)}: {listing(pairs, 3)}."
        )


def _is_flattered(comparison: Comparison, name: str) -> bool:
    return any(is_flattered(comparison, name, other) for other in comparison.ranked)


def _rank(comparison: Contest | Overall, name: str) -> int:
    """Variants share a rank if they gave the same, and did as much of the work."""
    return next(
        rank
        for rank, other in enumerate(comparison.ranked, 1)
        if comparison.identical(name, other) and not comparison.undone.leaves_more(name, other)
    )


def _ranking_rows(study: Study, group: Group) -> Iterator[tuple[Any, ...]]:
    contest, variants = group.contest, _variants(study)
    ranked, baseline = contest.ranked, contest.baseline
    means = np.array([contest.samples[name].mean() for name in ranked])
    flattered = np.array([_is_flattered(contest, name) for name in ranked], bool)
    ratios = np.full(len(ranked), math.nan)
    if not flattered.all():
        ratios[~flattered] = ratios_to_best(means[~flattered], contest.more_is_better)
    is_a_copy = group.copy_of is not None

    def labels_of(name: str) -> list[str]:
        return [(group.labels | variants[name])[axis] for axis in study.axes]

    for name, ratio, is_flattered_here in zip(ranked, ratios, flattered, strict=True):
        own, word = interval(contest.samples[name], RISK), against_baseline(contest, name)
        difference = contest.difference(name, baseline) if baseline in ranked else [math.nan] * 3
        is_tested = word in ("lower", "higher", "no clear difference")
        slight = is_tested and contest.is_negligible(name, baseline)
        figures = _rank(contest, name), contest.pairs, *own, *difference
        yield *labels_of(name), *figures, word, slight, ratio, is_flattered_here, is_a_copy
    for name in variants:
        if name not in ranked:
            no_figures = math.nan, 0, *[math.nan] * 6
            yield *labels_of(name), *no_figures, "no result", False, math.nan, False, is_a_copy


def _add_overall(study: Study, findings: Findings) -> None:
    """There is one overall ranking for each value of the conditions."""
    has_statistics = not all(group.contest.nothing_varies for group in findings.groups)
    if len(findings.verdict) > _MOST_SEPARATE_VERDICTS or not has_statistics:
        findings.verdict, findings.instance_verdicts = [], findings.verdict
    conditions = study.combinations(study.condition_axes)
    baseline = name_of(study.baseline)
    rows = []
    risk = risk_per_comparison(len(_variants(study)), len(conditions))
    for condition in conditions:
        groups = [g for g in distinct(findings.groups) if condition.items() <= g.labels.items()]
        overall, place = overall_of(study, groups, risk), _place(condition)
        if len(overall.instances) < 2:
            findings.verdict.append(
                f"{place}Fewer than two distinct instances gave a {study.metric} for every "
                "variant, so there is no overall verdict."
            )
            continue
        findings.verdict.append(place + " ".join(overall_verdict(overall, study.metric, baseline)))
        findings.warnings += [
            place + w for w in overall_warnings(overall, len(groups), study.metric)
        ]
        rows += [(*condition.values(), *row) for row in _overall_rows(study, overall)]
    axes = dict.fromkeys([*study.condition_axes, *study.baseline], "text")
    findings.tables["overall"] = from_rows(axes | _OVERALL_COLUMNS, rows)
    if {"lower", "higher"} & set(findings.tables["overall"]["verdict"]):
        findings.warnings += cautions.of_crossed_instances(study)


def _overall_rows(study: Study, overall: Overall) -> Iterator[tuple[Any, ...]]:
    variants, baseline, ranked = _variants(study), name_of(study.baseline), overall.ranked
    for name in ranked:
        flattered = _is_flattered(overall, name)
        ratio = [math.nan] * 3 if flattered else overall.ratio_to_best(name)
        word, p_value = overall_against_baseline(overall, name, baseline), math.nan
        if word in ("lower", "higher", "negligible", "no clear difference", "identical"):
            # It is widened, so that 5% is the threshold.
            p_value = min(1.0, overall.p_value(name, baseline) * RISK / overall.risk)
        yield (
            *(*variants[name].values(), _rank(overall, name), len(overall.instances), *ratio),
            *(overall.wins(name), overall.mean_rank(name), p_value),
            word,
            overall.has_ratios.sum(),
            flattered,
        )
    for name, labels in variants.items():
        if name not in ranked:
            yield *labels.values(), math.nan, 0, *[math.nan] * 6, "no result", 0, False

"""What the held-out runs say of the tuned variant against the baseline, in words."""

from dataclasses import replace

import numpy as np

from simsched.base.notes import counted
from simsched.base.readable import Unit, unit_for
from simsched.results.metrics.catalog import METRICS
from simsched.study.model import VARIANT, Study
from simsched.study.ranking import Group, distinct, overall_of
from simsched.study.statistics import Contest, risk_per_comparison, scales_of
from simsched.study.undone import Undone
from simsched.study.verdict import Comparison, Standing, margin, standing_of

TUNED = "tuned"


def gain(test: Study, groups: list[Group], *, by_instance: bool) -> tuple[bool, str]:
    """Whether tuning has clearly gained, and the sentences that say so.

    The runs are paired by what was held out: the instances, or else the seeds or windows.
    """
    baseline = test.baseline[VARIANT]
    risk = risk_per_comparison(len(test.axes[VARIANT]), 1)
    if not all({TUNED, baseline} <= group.contest.samples.keys() for group in groups):
        return False, f"No gain can be shown: some held-out runs gave no {test.metric}."
    groups = distinct(groups)
    undone = Undone.mean_of(group.contest.undone for group in groups)
    if undone.leaves_more(TUNED, baseline):
        contrast = undone.contrast(TUNED, baseline)
        return False, f"No gain: on the runs held out, the tuned setting {contrast}."
    unit = Unit("%")
    if by_instance and len(groups) > 1:
        comparison: Comparison = overall_of(test, groups, risk)
        held_out = counted(len(groups), "instance")
    else:
        comparison = contest = _pooled(groups, risk)
        held_out = counted(contest.pairs, test.replicate_name)
        if len(groups) == 1:
            typical = float(np.median(contest.samples[baseline]))
            unit = unit_for(METRICS[test.kind][test.metric].unit, typical)

    standing = standing_of(comparison, TUNED)
    if standing is Standing.ONE_CASE:
        return False, "No gain can be shown from one held-out case; give more instances or seeds."
    if standing is Standing.LESS_UNDONE:
        contrast = undone.contrast(baseline, TUNED)
        return False, f"No gain in {test.metric}, but {baseline} {contrast}."
    if isinstance(comparison, Contest) and comparison.is_negligible(TUNED, baseline):
        standing = Standing.NEGLIGIBLE
    better = Standing.HIGHER if test.more_is_better else Standing.LOWER
    worse = Standing.LOWER if test.more_is_better else Standing.HIGHER
    findings = {
        better: f"Tuning gains over {baseline}",
        worse: f"The tuned setting does worse than {baseline}",
        Standing.NEGLIGIBLE: f"No gain: the difference from {baseline} is negligible",
    }
    finding = findings.get(standing, f"No gain: there is no clear difference from {baseline}")
    size = margin(comparison, TUNED, baseline, unit)
    return standing is better, f"{finding} in {test.metric}, on the {held_out} held out. {size}"


def _pooled(groups: list[Group], risk: float) -> Contest:
    """Several instances make one contest, in percent of the baseline's mean on each."""
    contests = [group.contest for group in groups]
    first = replace(contests[0], risk=risk)
    if len(contests) == 1:
        return first
    scales = scales_of(np.array([c.samples[first.baseline].mean() for c in contests]))
    samples = {
        name: 100 * (np.array([c.samples[name] for c in contests]) / scales[:, None]).mean(axis=0)
        for name in (first.baseline, TUNED)
    }
    return replace(first, samples=samples, undone=Undone.mean_of(c.undone for c in contests))

"""What the held-out runs say of the tuned variant against the baseline, in words."""

from dataclasses import replace

import numpy as np

from simsched.base.notes import counted
from simsched.base.readable import Unit, unit_for
from simsched.results.metrics.catalog import METRICS
from simsched.study.model import VARIANT, Study
from simsched.study.overall_verdict import overall_against_baseline, overall_margin
from simsched.study.ranking import Group, distinct, overall_of
from simsched.study.statistics import Contest, risk_per_comparison, scales_of
from simsched.study.undone import Undone
from simsched.study.verdict import against_baseline, margin

TUNED = "tuned"


def gain(test: Study, groups: list[Group], *, by_instance: bool) -> tuple[bool, str]:
    """Whether tuning has clearly gained, and the sentences that say so.

    The runs are paired by what was held out: the instances, or else the seeds or windows.
    """
    baseline, metric = test.baseline[VARIANT], METRICS[test.kind][test.metric]
    risk = risk_per_comparison(len(test.axes[VARIANT]), 1)
    if not all({TUNED, baseline} <= group.contest.samples.keys() for group in groups):
        return False, f"No gain can be shown: some held-out runs gave no {test.metric}."
    groups = distinct(groups)
    undone = Undone.mean_of(group.contest.undone for group in groups)
    if undone.leaves_more(TUNED, baseline):
        contrast = undone.contrast(TUNED, baseline)
        return False, f"No gain: on the runs held out, the tuned setting {contrast}."
    if by_instance and len(groups) > 1:
        overall = overall_of(test, groups, risk)
        word = overall_against_baseline(overall, TUNED, baseline)
        held_out, size = counted(len(groups), "instance"), overall_margin(overall, TUNED, baseline)
    else:
        contest = _pooled(groups, risk)
        typical = float(np.median(contest.samples[baseline]))
        unit = unit_for(metric.unit, typical) if len(groups) == 1 else Unit("%")
        word = against_baseline(contest, TUNED)
        if word == "one case only":
            return (
                False,
                "No gain can be shown from one held-out case; give more instances or seeds.",
            )
        if word not in ("identical", "less work undone") and contest.is_negligible(TUNED, baseline):
            word = "negligible"
        held_out = counted(contest.pairs, test.replicate_name)
        size = margin(contest, TUNED, baseline, unit)

    if word == "less work undone":
        contrast = undone.contrast(baseline, TUNED)
        return False, f"No gain in {test.metric}, but {baseline} {contrast}."
    better, worse = ("higher", "lower") if metric.more_is_better else ("lower", "higher")
    findings = {
        better: f"Tuning gains over {baseline}",
        worse: f"The tuned setting does worse than {baseline}",
        "negligible": f"No gain: the difference from {baseline} is negligible",
    }
    finding = findings.get(word, f"No gain: there is no clear difference from {baseline}")
    return word == better, f"{finding} in {test.metric}, on the {held_out} held out. {size}"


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

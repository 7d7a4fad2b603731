from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from simsched.base.readable import Unit
from simsched.study.statistics import Contest, interval, is_skewed, risk_per_comparison
from simsched.study.tuning.tune import _pooled
from simsched.study.verdict import verdict


def contest(values, *, more_is_better=False):
    columns = {name: np.array(column, float) for name, column in values.items()}
    risk = risk_per_comparison(len(values), 1)
    return Contest.of(
        columns, next(iter(values)), more_is_better=more_is_better, risk=risk, negligible=0.001
    )


def words(values, **direction):
    return verdict(contest(values, **direction), "makespan", Unit("s"), "seeds")


def test_intervals_are_scipys():
    a, b = np.random.default_rng(0).normal(10, 2, (2, 12))
    own = scipy.stats.ttest_1samp(a, 0).confidence_interval()
    assert interval(a, 0.05)[1:] == pytest.approx(own)
    paired = scipy.stats.ttest_rel(b, a).confidence_interval()
    assert contest({"a": a, "b": b}).difference("b", "a")[1:] == pytest.approx(paired)


@pytest.mark.parametrize("variants", [2, 5])
def test_noise_alone_gives_a_claim_in_at_most_about_5_percent_of_repeats(variants):
    rng, claims, repeats = np.random.default_rng(1), 0, 1500
    for _ in range(repeats):
        runs = rng.lognormal(0, 0.5, 10) + rng.lognormal(0, 0.5, (variants, 10))
        said = words({f"v{n}": row for n, row in enumerate(runs)})
        claims += "of all" in said or "than with" in said
    assert claims / repeats < 0.06


def test_pairing_finds_a_small_difference_under_a_large_spread():
    base = np.array([100, 900, 300, 700, 500.0])
    values = {"a": base, "b": base - [5, 6, 5, 4, 5]}
    assert words(values).startswith("b has the lowest makespan of all, over 5 seeds. It is lower")
    assert words(values, more_is_better=True).startswith("a has the highest")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"a": [1, 5, 3], "b": [2, 3, 5]}, "there is no clear difference from b"),
        ({"a": [1, 5, 3], "b": [1, 5, 3 + 4e-16]}, "No difference"),
        ({"a": [2, 2, 2], "b": [1, 1, 1]}, "The runs are all the same"),
        ({"a": [2], "b": [1]}, "There is one run"),
        ({"a": [2, 3], "b": [np.nan, np.nan]}, "Only a has"),
        ({"a": [2, np.nan], "b": [np.nan, 1]}, "nothing is compared"),
    ],
)
def test_the_verdict_claims_no_more_than_the_runs_show(values, expected):
    assert expected in words(values)


def test_a_seed_that_failed_for_one_variant_counts_for_none():
    assert contest({"a": [1, 2, 90], "b": [3, 4, np.nan]}).ranked == ["a", "b"]


def test_a_tiny_difference_is_called_negligible_however_steady():
    base = np.array([100, 900, 300, 700, 500.0])
    said = words({"a": base, "b": base - 0.0013})
    assert "its difference from a is negligible, under 0.1%" in said and "of all" not in said
    assert "of all" in words({"a": base, "b": base - 1})


def test_a_sentence_gives_its_intervals_level():
    base = np.array([100, 900, 300, 700, 500.0])
    assert "(98.3% interval: " in words({"a": base, "b": base - [5, 6, 5, 4, 5], "c": base + 50})


def test_a_long_tail_is_told_from_ordinary_spread():
    assert is_skewed(np.array([309, 323, 337, 649, 1902, 1041, 330, 298, 350, 410.0]))
    ordinary = np.random.default_rng(0).normal(100, 15, (200, 10))
    assert sum(map(is_skewed, ordinary)) <= 2


def test_held_out_instances_are_pooled_even_if_one_has_lost_a_run():
    def instance(untuned, tuned):
        values = {"untuned": np.array(untuned, float), "tuned": np.array(tuned, float)}
        how = {"more_is_better": False, "risk": 0.05, "negligible": 0}
        return SimpleNamespace(contest=Contest.of(values, "untuned", **how))

    pooled = _pooled([instance([10, 10, 10], [5, 6, 7]), instance([20] * 3, [10, np.nan, 8])], 0.05)
    assert pooled.samples["untuned"].tolist() == [100, 100]
    assert pooled.samples["tuned"].tolist() == pytest.approx([50, 50])

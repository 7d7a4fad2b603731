import numpy as np
import pandas as pd
import pytest
import scipy.stats

import simsched
from simsched.base.readable import Unit
from simsched.report.page import charts_of
from simsched.study.cautions import of_an_overall
from simsched.study.overall import Overall
from simsched.study.statistics import risk_per_comparison
from simsched.study.verdict import verdict
from support import cli, rows

STUDY = """
kind = "tasks"
platform = ["two.xml", "three.xml"]
workload = "bags/*.csv"
noise = 0.3
seeds = 2
[variants.heft]
planner = "heft"
[variants.mine]
score = "mine.py:score"
"score.sign" = -1
[variants.default]
"""


def overall(values, *, more_is_better=False):
    """`values` has each variant's value on each instance."""
    means = {
        f"i{n}": dict(zip(values, row, strict=True))
        for n, row in enumerate(zip(*values.values(), strict=True))
    }
    risk = risk_per_comparison(len(values), 1)
    return Overall.of(
        means, next(iter(values)), more_is_better=more_is_better, risk=risk, negligible=0.001
    )


def words(values, **direction):
    return verdict(overall(values, **direction), "makespan", Unit("s"), "instances")


def test_a_worked_case():
    found = overall({"a": [10, 200, 3], "b": [20, 100, 3], "c": [40, 400, 6]})
    assert [found.ratio_to_best(name).mean ** 3 for name in "abc"] == pytest.approx([2, 2, 32])
    assert [found.wins(name) for name in "abc"] == [2, 2, 0]
    assert [found.mean_rank(name) for name in "abc"] == [1.5, 1.5, 3]


def test_where_more_is_better_the_best_still_has_the_ratio_1():
    found = overall({"a": [0.4, 0.2], "b": [0.8, 0.4]}, more_is_better=True)
    assert found.ranked == ["b", "a"]
    assert [found.ratio_to_best(name).mean for name in "ab"] == pytest.approx([2, 1])


def test_the_test_is_wilcoxons_on_the_logarithms():
    a, b = np.random.default_rng(3).lognormal([[0], [0.5]], 0.5, (2, 15)) * 10.0 ** np.arange(15)
    expected = scipy.stats.wilcoxon(np.log(a / b)).pvalue
    assert overall({"a": a, "b": b}).p_value("a", "b") == pytest.approx(expected)


@pytest.mark.parametrize(("variants", "instances"), [(2, 20), (5, 30)])
def test_noise_alone_gives_a_claim_in_at_most_about_5_percent_of_repeats(variants, instances):
    rng, claims, repeats = np.random.default_rng(1), 0, 600
    for _ in range(repeats):
        runs = rng.lognormal(0, 3, instances) * (1 + rng.pareto(1.5, (variants, instances)))
        said = words({f"v{n}": row for n, row in enumerate(runs)})
        claims += "of all" in said or "geometric mean" in said
    assert claims / repeats < 0.065


SIZES = 10.0 ** np.arange(8)
STEADY = np.linspace(0.85, 0.95, 8)


@pytest.mark.parametrize(
    ("b", "expected"),
    [
        (SIZES * STEADY, "b has the lowest makespan of all, over 8 instances"),
        (SIZES * STEADY, "better than a on 8 of them, and worse on 0. In the geometric mean it is"),
        (SIZES * STEADY, "lower by 10.1% (95% interval: "),
        (SIZES * (1 - STEADY / 1e4), "its difference from a is negligible"),
        (SIZES * [*[1.05] * 7, 0.1], "One instance decides the order: without i7, b would not"),
        (SIZES * [*[1.05] * 7, 0.1], "no clear difference from a"),
        (SIZES, "No difference over 8 instances"),
    ],
)
def test_the_verdict_claims_no_more_than_the_instances_show(b, expected):
    assert expected in words({"a": SIZES, "b": b})


def test_no_instance_decides_a_steady_lead():
    assert "One instance" not in words({"a": SIZES, "b": SIZES * STEADY})


def test_a_ratio_to_0_cannot_flatter_the_variant_that_lost():
    found = overall({"a": [0, 0, 0, 11], "b": [5, 5, 0, 10]})
    assert found.ranked == ["a", "b"]
    warnings = " ".join(of_an_overall(found, 4, "mean_wait"))
    assert "is 0 on 2 of the instances" in warnings and "Use at least 6" in warnings


@pytest.fixture
def study(files):
    files.write("two.xml", files.hosts("1Gf", "3Gf").read_text())
    files.write("three.xml", files.hosts("1Gf", "2Gf", "2Gf").read_text())
    for n in (1, 2, 10):
        files.write(f"bags/{n}.csv", "flops\n" + "".join(f"{n * k % 7 + 1}Gf\n" for k in range(9)))
    files.write("mine.py", "def score(hosts, task, sign=1):\n    return sign * hosts.speed\n")
    return files.write("study.toml", STUDY)


def test_overall_csv_equals_a_calculation_from_runs_csv(study, files):
    done = cli("compare", study, "--out", out := files.folder / "out")
    runs, found = pd.read_csv(out / "runs.csv"), pd.read_csv(out / "overall.csv", index_col=0)
    assert list(runs.workload.unique()) == ["bags/1.csv", "bags/2.csv", "bags/10.csv"]
    means = runs.pivot_table("makespan", ["platform", "workload"], "variant")[found.index]
    ratios = means.div(means.min(axis=1), axis=0)
    assert found.ratio_to_best.tolist() == pytest.approx(scipy.stats.gmean(ratios))
    assert found.wins.tolist() == (ratios == 1).sum().tolist()
    assert found.mean_rank.tolist() == pytest.approx(means.rank(axis=1).mean())
    assert ((found.ci_low <= found.ratio_to_best) & (found.ratio_to_best <= found.ci_high)).all()
    assert done.stdout.count("over 6 instances") == 1 and "over 2 seeds" not in done.stdout

    inputs = files.folder / "two.xml", files.folder / "bags/1.csv"
    as_mine = {"score": "fastest", "dispatch": "push"}
    for variant, options in (("heft", {"planner": "heft"}), ("mine", as_mine)):
        alone = simsched.run_tasks(*inputs, noise=0.3, **options).metrics["makespan"]
        assert runs[runs.variant == variant].makespan.iloc[0] == pytest.approx(alone)


def test_a_faulty_instance_is_left_out_with_a_warning(study, files):
    files.write("bags/0.csv", "flops,cores\n1Gf,99\n")
    result = simsched.compare(study, seeds=1)
    assert set(result.overall["instances"]) == {6}
    warnings = " ".join(result.summary["warnings"])
    assert "Only the 6 of 8 instances" in warnings and "no host can run" in warnings


def test_each_condition_has_its_own_overall_ranking(study):
    axis = {"stragglers": ["0:1", "1:2"]}
    result = simsched.compare(
        study, seeds=1, platform=study.with_name("two.xml"), vary=axis, within="stragglers"
    )
    assert result.overall["stragglers"].tolist() == ["0:1"] * 3 + ["1:2"] * 3
    assert set(result.overall["instances"]) == {3}
    assert {"profile", "overall", "instances"} <= {chart.name for chart in charts_of(result)}


def test_an_axis_of_instances_that_is_named_in_within_is_not_summed_up(study):
    each_platform = simsched.compare(study, seeds=1, within="platform")
    assert len(set(each_platform.overall["platform"])) == 2
    assert set(each_platform.overall["instances"]) == {3}
    assert {"profile", "overall"} <= {chart.name for chart in charts_of(each_platform)}

    apart = simsched.compare(study, seeds=1, within="platform,workload")
    assert "overall" not in apart.tables
    assert not any("too few" in warning for warning in apart.summary["warnings"])


def test_platforms_are_ranked_if_nothing_else_is_or_if_they_are_named(files):
    keys = {"kind": "tasks", "platform": {"12": files.cluster(12), "16": files.cluster(16)}}
    keys |= {"workload": "bag:tasks=48,law=uniform", "seeds": 4}
    alone = simsched.compare(keys)
    assert [(r["platform"], r["verdict"]) for r in rows(alone.ranking)] == [
        *(("16", "lower"), ("12", "baseline"))
    ]
    scores = {"score": ["fastest", "least-loaded"]}
    both = simsched.compare(keys, seeds=1, vary=scores, contestants="platform")
    assert both.ranking["verdict"].tolist().count("baseline") == 1
    apart = simsched.compare(keys, seeds=1, within="platform")
    assert set(apart.ranking["verdict"]) == {"not compared"}


def test_tables_in_memory_are_instances(files):
    bags = [pd.DataFrame({"flops": [2e9] * count}) for count in (2, 4)]
    scores = {"score": ["fastest", "least-loaded"]}
    keys = {"kind": "tasks", "platform": files.cluster(2), "seeds": 1, "vary": scores}
    keys["dispatch"] = "push"
    result = simsched.compare(keys, workload=bags)
    assert result.runs["workload"].tolist() == ["table 1"] * 2 + ["table 2"] * 2
    assert result.runs["makespan"] == pytest.approx([4, 2, 8, 4])
    one = simsched.compare(keys, workload=bags[0].to_dict("records"))
    assert one.runs["makespan"] == pytest.approx([4, 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("bags/*.csv", "bgas/*.csv"), r"no file matches bgas/\*.csv"),
        (("planner =", "planer ="), "variants.heft: unknown key 'planer'.*did you mean 'planner'"),
        (("score.sign", "score.sing"), "variant=mine: --score: score: .* 'sing'"),
        (("score.sign", "noise.sign"), "only a rule or a generator has parameters"),
        (("score.sign", "workload.tasks"), "is a file, and has no parameters"),
        (("score.sign", "planner.waves"), "no rule is named"),
        (("[variants.default]", "[vary]\nplanner = ['mct']"), "both an axis and in a variant"),
        (("[variants.default]", "seeds = 3"), "seeds is a key of the whole study"),
        (("[variants.default]", "[vary]\nmetric = 'x'"), "metric is a key of the whole study"),
        (("seeds = 2", "score = ['kube']"), r"score is a list; .* under \[vary\]"),
        (("seeds = 2", "baseline = 'two.xml'"), r'add contestants = \["platform"\]'),
    ],
)
def test_a_faulty_study_is_refused(study, change, message):
    study.write_text(STUDY.replace(*change))
    with pytest.raises(simsched.InputError, match=message):
        simsched.compare(study)


def test_a_file_that_is_listed_twice_is_one_instance(study, files):
    result = simsched.compare(
        study, seeds=1, workload=[files.folder / "bags/*", f"{files.folder}/./bags/1.csv"]
    )
    assert set(result.overall["instances"]) == {6}

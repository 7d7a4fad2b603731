"""duplicate-instances and scipy-wilcoxon-ties: what counts as evidence, and for how much."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import simsched
from simsched.results.study_view import ranking_table
from simsched.results.upgrade import upgraded
from simsched.study.overall import chance_of_so_few_above_zero
from support import ROOT, assert_refused, cli

SCORES = {"score": ["random", "round-robin"]}


@pytest.mark.parametrize("generator", ["bag", "layered"])
def test_a_shape_without_the_pareto_law_is_refused(files, generator):
    assert_refused(cli("generate", generator, "--shape=1.5"), "law=pareto")
    with pytest.raises(simsched.InputError, match="law=pareto"):
        simsched.compare(
            kind="tasks",
            platform=files.cluster(8),
            workload=generator,
            vary=SCORES | {"workload.shape": [1.1, 1.2]},
        )


def test_jobs_that_communicate_cannot_be_one_host_wide():
    assert_refused(cli("generate", "parallel", "--widest=1"), "at least 2 hosts")


@pytest.mark.parametrize("cause", ["copies", "an idle axis", "idle hosts"])
def test_identical_instances_give_no_verdict(files, cause):
    keys = {"kind": "tasks", "platform": files.cluster(3), "workload": "bag:tasks=9", "seeds": 1}
    keys["vary"] = {"order": ["file", "longest"], "score": ["least-loaded"]}
    if cause == "copies":
        keys["workload"] = [files.numbered(".csv", "flops\n1Gf\n1Gf\n1Gf\n5Gf\n") for _ in range(6)]
    elif cause == "an idle axis":
        keys["workload"] = "layered:layers=1,width=9"
        keys["vary"]["workload.edge_bytes"] = range(1, 7)
    else:
        keys["platform"] = [files.cluster(hosts) for hosts in range(10, 16)]
    result = simsched.compare(keys)
    assert "overall" not in result.tables and "of all" not in " ".join(result.summary["verdict"])
    assert "count once, which leaves 1 of 6" in " ".join(result.summary["warnings"])
    assert result.ranking["duplicate"].tolist() == [0] * 2 + [1] * 10


def test_copies_add_nothing_to_the_distinct_instances(files):
    bags = [files.numbered(".csv", f"flops\n1Gf\n1Gf\n{n}Gf\n") for n in (3, 4, 5, 3, 4, 5, 3)]
    keys = {"kind": "tasks", "platform": files.cluster(2), "seeds": 1}
    keys["vary"] = {"order": ["file", "longest"]}
    with_copies, without = (simsched.compare(keys, workload=each) for each in (bags, bags[:3]))
    assert with_copies.summary["verdict"] == without.summary["verdict"]
    assert with_copies.overall["instances"].tolist() == [3, 3]


def test_tune_does_not_test_on_a_copy_of_what_tuned(files):
    bags = {f"{n}{copy}": [{"flops": f"{n}Gf"}] for n in range(1, 5) for copy in "abc"}
    keys = {"kind": "tasks", "platform": files.cluster(2), "seeds": 1, "trials": 2}
    keys["tune"] = {"order": ["file", "longest"]}
    result = simsched.tune(keys, workload=bags)
    tuned, tested = ({n[0] for n in t["workload"]} for t in (result.tuning_runs, result.runs))
    assert (len(tuned), len(tested), len(tuned | tested)) == (2, 2, 4)
    with pytest.raises(simsched.InputError, match="nothing to hold out"):
        simsched.tune(keys, workload={name: bags[name] for name in ("1a", "1b")})


def test_tune_does_not_test_on_samples_of_the_trace_that_tuned(files):
    trace = files.swf([(n, 10 + n, 1, 100) for n in range(20)])
    keys = {"kind": "batch", "platform": files.cluster(1), "workload": trace, "sample": 10}
    with pytest.raises(simsched.InputError, match="use windows"):
        simsched.tune(keys, tune={"order": ["sjf", "ljf"]})


def test_twelve_tied_wins_against_four_are_no_clear_difference(files):
    traces = [
        files.swf(
            [(0, n * seconds, size, 1000) for seconds, size in zip(times, (5, 8), strict=True)]
        )
        for n, times in enumerate([(10, 20)] * 12 + [(20, 10)] * 4, 1)
    ]
    result = simsched.compare(
        kind="batch",
        platform=files.cluster(8),
        workload=traces,
        metric="mean_wait",
        seeds=1,
        vary={"order": ["narrow", "wide"]},
    )
    assert result.overall["p_value"][1] == pytest.approx(2 * (1 + 16 + 120 + 560 + 1820) / 2**16)
    assert result.overall["verdict"][1] == "no clear difference"


@given(st.lists(st.sampled_from([-3, -2, -1, 1, 2, 3, 4.5]), min_size=1, max_size=10))
def test_the_p_value_is_the_share_of_all_signs_that_do_as_well(differences):
    ranks = rankdata(np.abs(differences))
    observed = ranks[np.array(differences) > 0].sum()
    sums = np.array(list(itertools.product([0, 1], repeat=len(ranks)))) @ ranks
    assert chance_of_so_few_above_zero(np.array(differences)) == np.mean(sums <= observed)


def test_a_stored_study_is_shown_in_the_same_words():
    stored = simsched.load_result(ROOT / "tests/stored/format-1/study")
    assert ranking_table(upgraded(stored)).rows[1][-1] == "no clear difference"

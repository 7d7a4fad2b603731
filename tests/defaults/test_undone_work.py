"""killed-work-wins: a variant cannot win by leaving work undone."""

import numpy as np
import pytest

import simsched
from simsched.base.readable import Unit
from simsched.report.page import charts_of
from simsched.study.overall import Overall
from simsched.study.undone import Shares, Undone
from simsched.study.verdict import standing_of, verdict
from support import rows


@pytest.fixture
def slowed(files):
    """At pstate 1 every job takes twice its limit. In full, that would take more energy."""
    host = {"speed": "1Gf, 500Mf", "props": {"wattage_per_state": "100:200, 100:150"}}
    return {"kind": "batch", "platform": files.hosts(host), "metric": "energy", "seeds": 1}


def tight_trace(files, *run_times):
    return files.swf([(0, seconds, 1, seconds) for seconds in run_times])


def said(result):
    return " ".join(result.summary["verdict"])


def verdicts(table, axis):
    return [(row[axis], row["rank"], row["verdict"]) for row in rows(table)]


def rejecting(*ids):
    def decide(view, events):
        for job in list(view.queue):
            if job.id in ids:
                yield simsched.Reject(job, "unwanted")
        while (job := view.head) and view.place(job):
            yield simsched.Start(job)

    return decide


def test_a_run_gives_the_shares_that_it_left_undone(files):
    batch = files.batch(2, [(0, 10, 1, 10), (0, 30, 1, 5), (0, 20, 3, 20), (0, 50, 2, 50)]).metrics
    assert (batch["undone_share"], batch["undone_work_share"]) == (0.5, (30 + 60) / 200)
    too_long = {"flops": "6Gf", "requires": {"walltime": 1}}
    tasks = files.tasks(1, [1, too_long, {"flops": "3Gf", "after": ["b"]}, 10]).metrics
    assert (tasks["undone_share"], tasks["undone_work_share"]) == (0.5, (6 + 3) / 20)


def test_a_parallel_task_is_weighed_by_its_flops(files):
    profiles = {
        "p": {"type": "parallel_homogeneous", "cpu": 15e9, "com": 0},
        "d": {"type": "delay", "delay": 10},
    }
    jobs = [
        {"id": 1, "subtime": 0, "res": 2, "walltime": 5, "profile": "p"},
        {"id": 2, "subtime": 0, "res": 1, "walltime": 50, "profile": "d"},
    ]
    workload = files.json({"nb_res": 2, "jobs": jobs, "profiles": profiles})
    assert simsched.run_batch(files.cluster(2), workload).metrics["undone_work_share"] == 30 / 40


@pytest.mark.parametrize(
    ("pstates", "expected"),
    [
        ([0, 1], [("0", 1, "baseline"), ("1", 2, "more work undone")]),
        ([1, 0], [("0", 1, "less work undone"), ("1", 2, "baseline")]),
    ],
)
def test_a_variant_that_kills_every_job_does_not_win(files, slowed, pstates, expected):
    result = simsched.compare(slowed, workload=tight_trace(files, 10, 30), vary={"pstate": pstates})
    assert said(result).startswith(
        "No winner. pstate=1 cannot win on energy: "
        "it leaves 100% of the work undone, against 0% with pstate=0."
    )
    assert verdicts(result.ranking, "pstate") == expected
    assert result.ranking["ratio_to_best"] == pytest.approx([1, np.nan], nan_ok=True)
    assert "cannot win" in charts_of(result)[1].note
    assert "cannot win on energy" in result.report(files.folder).read_text()


@pytest.mark.parametrize(
    ("rejected", "share"),
    [
        (["1"], "99.9% of the work"),
        (["2", "3", "4"], "1.5% of the jobs or tasks"),
        (["2", "3"], ""),
    ],
)
def test_one_huge_job_counts_and_so_do_many_small_ones(files, rejected, share):
    result = simsched.compare(
        kind="batch",
        platform=files.cluster(1),
        workload=tight_trace(files, 200_000, *[1] * 199),
        metric="makespan",
        seeds=1,
        vary={"policy": {"all": "fcfs", "some": rejecting(*rejected)}},
    )
    assert result.ranking["policy"][0] == ("all" if share else "some")
    assert (f"it leaves {share} undone" in said(result)) == bool(share)


def test_dropped_tasks_win_nothing_and_the_others_are_still_compared(files):
    result = simsched.compare(
        kind="tasks",
        platform=files.hosts("1Gf", "4Gf"),
        workload="bag:tasks=12,law=uniform",
        seeds=4,
        variants={
            "even": {"score": "round-robin"},
            "drop": {"when_full": "drop"},
            "early": {"score": "earliest-finish"},
        },
    )
    assert verdicts(result.ranking, "variant") == [
        *(("early", 1, "lower"), ("even", 2, "baseline"), ("drop", 3, "more work undone"))
    ]
    assert "drop cannot win" in said(result)
    assert "early has the lowest makespan of those, over 4 seeds" in said(result)


def test_jobs_that_one_variant_skips_count_but_those_outside_a_window_do_not(files):
    keys = {"kind": "batch", "platform": files.cluster(1), "metric": "makespan"}
    keys["workload"] = tight_trace(files, *range(1, 21))
    result = simsched.compare(keys, seeds=1, vary={"max_jobs": [20, 15]})
    assert "max_jobs=15 cannot win on makespan: it leaves 25% of the jobs" in said(result)
    result = simsched.compare(keys, windows=2, metric="mean_wait", vary={"order": ["ljf", "sjf"]})
    assert result.ranking["order"][0] == "sjf" and "undone" not in said(result)


def test_a_run_that_fails_leaves_all_its_work_undone(files):
    def fragile(worker, phase, waiting, local):
        assert simsched.rng.random() < 0.9
        return next(iter(waiting))

    result = simsched.compare(
        kind="mapreduce",
        platform=files.cluster(2),
        workload="mapreduce:jobs=2,maps=3",
        seeds=6,
        variants={"slow": {"map_flops": "40Gf"}, "fragile": {"task_choice": fragile}},
    )
    assert 0 < result.metrics["failed_runs"] < 6
    assert "fragile cannot win" in said(result)


def test_a_metric_that_counts_undone_work_ranks_as_it_is(files, slowed):
    trace = tight_trace(files, 10, 30)
    result = simsched.compare(slowed, workload=trace, metric="killed_jobs", vary={"pstate": [1, 0]})
    assert "the lowest killed_jobs is 0, with pstate=0" in said(result)
    assert not result.ranking["flattered"].any()


def test_it_does_not_win_over_many_instances_either(files, slowed):
    traces = [tight_trace(files, 10, seconds) for seconds in range(20, 28)]
    result = simsched.compare(slowed, workload=traces, vary={"pstate": [0, 1]})
    assert said(result).startswith("No winner. pstate=1 cannot win on energy")
    assert verdicts(result.overall, "pstate") == [
        ("0", 1, "baseline"),
        ("1", 2, "more work undone"),
    ]
    assert result.overall["wins"].tolist() == [8, 0]
    assert "cannot win" in result.report(files.folder, figures="svg").read_text()


def test_an_instance_won_with_work_undone_is_no_win_though_the_mean_share_is_small():
    """b is better on 6 of 12 instances and equal on the rest, but leaves 1.5% of those six."""
    means = {f"i{n}": {"a": 100.0 + n, "b": 50.0 if n < 6 else 100.0 + n} for n in range(12)}
    undone = {f"i{n}": Undone({"b": Shares(0, 0.015 * (n < 6))}) for n in range(12)}
    found = Overall.of(
        means, "a", more_is_better=False, risk=0.05, negligible=0.001, undone_on=undone
    )
    assert (found.ranked, found.wins("b"), found.times_better("b", "a")) == (["a", "b"], 6, 0)
    assert standing_of(found, "b") != "lower"
    assert "of all" not in verdict(found, "makespan", Unit("s"), "instances")


@pytest.mark.parametrize(("pstates", "tuned"), [(["0", "1"], {"pstate": "0"}), (["1", "01"], {})])
def test_tune_never_chooses_such_a_trial(files, slowed, pstates, tuned):
    traces = [tight_trace(files, 10, seconds) for seconds in (20, 30)]
    result = simsched.tune(slowed, workload=traces, tune={"pstate": pstates}, trials=10)
    assert (result.summary["tuned"], result.summary["gained"]) == (tuned, False)
    assert result.trials["can_win"].tolist() == (result.trials["pstate"] == "0").tolist()
    assert "over 1% more of the work undone" in said(result)
    assert "Tuning of pstate" in result.report(files.folder).read_text()


def test_tune_claims_no_gain_from_work_that_only_the_test_left_undone(files, slowed):
    """The first windows have loose limits, and the last tight ones."""
    slowed["platform"] = files.hosts(
        {"speed": "1Gf, 500Mf", "props": {"wattage_per_state": "100:200, 10:20"}}
    )
    trace = files.swf([(0, 100 + n, 1, 1000 if n < 4 else 100 + n) for n in range(8)])
    result = simsched.tune(slowed, workload=trace, windows=8, tune={"pstate": ["0", "1"]}, trials=4)
    assert (result.summary["tuned"], result.summary["gained"]) == ({"pstate": "1"}, False)
    assert "the tuned setting leaves 100% of the work undone" in said(result)

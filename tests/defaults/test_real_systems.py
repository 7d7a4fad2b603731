"""kube-current-scoring, pods-without-requests and nomad-samples-hosts."""

from collections import Counter

import numpy as np
import pytest

import simsched
from simsched.rules.scores.kubernetes import hosts_to_score
from support import rows


def points(result, task):
    return {row["host"]: -row["score"] for row in rows(result.decisions) if row["task_id"] == task}


def asking(cores, gibibytes, seconds=100):
    return {"flops": seconds * cores * 1e9, "cores": cores, "memory": f"{gibibytes}GiB"}


def pods(files, *requests):
    lines = [f"p{n},{cpu},{memory},0,0,0,100" for n, (cpu, memory) in enumerate(requests)]
    header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time"
    return files.numbered(".csv", "\n".join([header, *lines]))


@pytest.mark.parametrize(
    ("score", "expected", "host"),
    [("kube", {"n0": 125, "n1": 130}, "n1"), ("kube:classic=1", {"n0": 150, "n1": 130}, "n0")],
)
def test_balance_is_judged_by_how_the_task_changes_it(files, score, expected, host):
    tasks = [asking(4, 4), asking(1, 6), asking(1, 1)]
    platform = files.cluster(2, cores=10, memory="10GiB")
    result = simsched.run_tasks(platform, tasks, score=score, log_decisions=True)
    assert (points(result, "3"), result.tasks["host"][2]) == (expected, host)


@pytest.mark.parametrize(
    ("hosts", "percentage", "scored"),
    [(200, 0, 100), (1000, 0, 420), (5000, 0, 500), (9000, 0, 450), (500, 30, 150)],
)
def test_how_many_hosts_kubernetes_scores(hosts, percentage, scored):
    assert hosts_to_score(hosts, percentage) == scored


@pytest.mark.parametrize(
    ("score", "expected"),
    [("most-allocated", ["n0", "n100"] * 4), ("most-allocated:percentage=100", ["n0"] * 8)],
)
def test_each_search_starts_where_the_last_one_stopped(files, score, expected):
    platform = files.cluster(200, cores=8, memory="32GiB")
    result = simsched.run_tasks(platform, [asking(1, 4)] * 8, score=score)
    assert result.tasks["host"].tolist() == expected


def test_a_search_passes_over_full_hosts(files):
    result = simsched.run_tasks(files.cluster(200), "bag:tasks=201,law=constant", score="kube")
    assert result.tasks["host"][:4].tolist() == ["n0", "n100", "n1", "n2"]
    assert Counter(result.tasks["start"]) == {0: 200, 10: 1}


@pytest.mark.parametrize(
    ("score", "expected"), [("least-allocated", 94), ("least-allocated:stand_ins=0", 95)]
)
def test_a_task_with_no_memory_is_scored_as_200_mib(files, score, expected):
    platform = files.cluster(1, cores=10, memory="10GiB")
    assert points(files.tasks(platform, [100], score=score, log_decisions=True), "a") == {
        "n0": expected
    }


@pytest.mark.parametrize("score", ["least-allocated", "most-allocated", "capacity-ratio"])
def test_pods_without_requests_score_as_small_ones(files, score):
    platform = files.cluster(2, cores=4, memory="16GiB")
    none, small = (
        simsched.run_tasks(platform, pods(files, *[request] * 4), score=score, log_decisions=True)
        for request in ((0, 0), (100, 200))
    )
    assert rows(none.decisions) == rows(small.decisions)
    if score == "least-allocated":
        assert none.tasks["host"].tolist() == ["n0", "n1"] * 2


def test_stand_ins_take_no_room_and_leave_with_their_pods(files):
    platform = files.cluster(1, memory="1GiB")
    result = simsched.run_tasks(platform, pods(files, *[(0, 0)] * 20), score="kube")
    assert not result.tasks["start"].any()
    later = files.tasks(
        platform, [1, {"flops": 1, "release": 5}], score="least-allocated", log_decisions=True
    )
    assert points(later, "a") == points(later, "b")


def test_the_least_request_is_not_a_missing_one_and_balance_skips_a_missing_one(files):
    platform = files.cluster(1, cores=1, memory="1000MiB")

    def of(request, score):
        result = simsched.run_tasks(platform, pods(files, request), score=score, log_decisions=True)
        return points(result, "p0")["n0"]

    assert [of(request, "most-allocated") for request in ((0, 0), (1, 1))] == [15, 0]
    assert [of(request, "balanced-allocation") for request in ((0, 0), (1, 1))] == [0, 75]


@pytest.mark.parametrize(
    ("score", "scored"),
    [("nomad-binpack", 2), ("nomad-spread:sample=3", 3), ("nomad-binpack:sample=service", 4)],
)
def test_nomad_scores_a_few_hosts_that_follow_the_seed(files, score, scored):
    platform = files.cluster(12, cores=8, memory="32GiB")

    def samples(seed):
        tasks = [asking(1, 4)] * 6
        result = simsched.run_tasks(platform, tasks, score=score, seed=seed, log_decisions=True)
        return [sorted(points(result, str(n))) for n in range(1, 7)]

    first = samples(1)
    assert set(map(len, first)) == {scored}
    assert first == samples(1) != samples(2)


def test_nomad_looks_past_a_host_with_no_points(files):
    small, large = ({"core": cores, "props": {"memory": f"{4 * cores}GiB"}} for cores in (1, 8))
    platform = files.hosts(small, small, small, large)
    tasks = [asking(1, 4, seconds=1) | {"release": 2 * n} for n in range(12)]
    result = simsched.run_tasks(platform, tasks, score="nomad-spread")
    assert set(result.tasks["host"]) == {"h3"}


def test_nomad_packs_less_well_than_its_formula(files):
    platform = files.cluster(64, cores=8, memory="32GiB")
    tasks = [asking(1, 4, seconds=1000)] * 64 + [asking(8, 32) | {"release": 1}] * 50

    def mean_wait(score, seeds):
        runs = (simsched.run_tasks(platform, tasks, score=score, seed=n) for n in range(seeds))
        return np.mean([run.metrics["mean_wait"] for run in runs])

    assert mean_wait("nomad-binpack:sample=all", 1) == 0
    assert 14.7 < mean_wait("nomad-binpack", 10) < 18.0

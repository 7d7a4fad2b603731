from collections import Counter

import numpy as np
import pytest

import simsched
from support import rows

CM02 = ["network/model:CM02", "network/crosstraffic:0"]


def hosts_of(result):
    return "".join(name[1:] for name in result.tasks["host"])


def test_load_speed_shares_in_proportion_and_fastest_does_not(files):
    platform = files.hosts("1Gf", "2Gf", "4Gf")
    result = files.tasks(platform, [4] * 14)
    assert Counter(hosts_of(result)) == {"0": 2, "1": 4, "2": 8}
    assert [result.metrics[m] for m in ("makespan", "lower_bound", "utilization")] == [8, 8, 1]
    metrics = files.tasks(platform, [4] * 14, score="fastest", dispatch="push").metrics
    assert [metrics[m] for m in ("makespan", "load_imbalance", "mean_wait")] == [14, 3, 6.5]


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("load-speed", "01200"),
        ("load-capacity", "10210"),
        ("least-loaded", "01211"),
        ("fastest", "00000"),
        ("round-robin", "01201"),
        ("best-fit", "02211"),
        ("earliest-finish", "00111"),
    ],
)
def test_each_score(files, score, expected):
    platform = files.hosts("3Gf", {"speed": "1.4Gf", "core": 4}, {"speed": "1Gf", "core": 2})
    assert hosts_of(files.tasks(platform, [6] * 5, score=score, dispatch="push")) == expected


def test_round_robin_passes_over_hosts_that_cannot_run_a_task(files):
    wide = {"flops": 1, "requires": {"cores": 2}}
    platform = files.hosts("1Gf", "1Gf", {"core": 2})
    assert hosts_of(files.tasks(platform, [1, wide, 1, 1], score="round-robin")) == "0201"


def test_random_scores_follow_the_seed_and_two_choices_balance_better(files):
    def most(score, seed):
        result = simsched.run_tasks(files.cluster(20), "bag:200", score=score, seed=seed)
        return max(Counter(result.tasks["host"]).values()), hosts_of(result)

    assert most("random", 1) == most("random", 1) != most("random", 2)
    assert most("two-choices", 1)[0] < most("random", 1)[0]


@pytest.mark.parametrize(
    ("score", "host", "finish"),
    [("load-speed", "h1", 1 + 10 + 2), ("data-local", "h0", 5), ("earliest-finish", "h0", 5)],
)
def test_inputs_cross_the_network_unless_they_are_local(files, score, host, finish):
    platform = files.hosts({"props": {"gpus": 1}}, "2Gf")
    tasks = [{"flops": "1Gf", "requires": {"gpus": 1}}, {"flops": "4Gf", "after": {"a": "10GB"}}]
    result = files.tasks(platform, tasks, score=score, cfg=CM02)
    assert (result.tasks["host"][1], result.metrics["makespan"]) == (host, pytest.approx(finish))
    assert result.metrics["bytes_moved"] == (host == "h1") * 1e10


def test_a_worker_fetches_the_next_input_while_it_computes(files):
    platform = files.hosts({"id": "master_host"}, "1Gf")
    result = files.tasks(platform, [{"flops": "3Gf", "input_bytes": "2GB"}] * 3, cfg=CM02)
    assert result.tasks["inputs_arrived"] == pytest.approx([2, 4, 6])
    assert result.tasks["start"] == pytest.approx([2, 5, 8])


def test_orders_and_reports_can_cross_the_network(files):
    platform = files.hosts({"id": "master_host"}, "1Gf")
    chain = [2, {"flops": "2Gf", "after": ["a"]}]
    result = files.tasks(platform, chain, dispatch_bytes="1GB", cfg=CM02)
    assert result.tasks["start"] == pytest.approx([1, 5])


def test_all_completions_of_an_instant_count_before_scoring(files):
    result = files.tasks(files.hosts("1Gf", "3Gf"), [3, 1, {"flops": 1, "after": ["b"]}])
    assert hosts_of(result) == "101"


def test_pull_waits_for_a_host_that_is_free(files):
    assert files.tasks(2, [10, 1, 1, 1]).metrics["makespan"] == 11
    pulled = files.tasks(2, [10, 1, 1, 1], dispatch="pull")
    assert pulled.tasks["assigned"].tolist() == pulled.tasks["start"].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("order", "expected"),
    [("file", [0, 1, 3, 4]), ("longest", [2, 0, 3, 4]), ("upward-rank", [8, 6, 0, 1])],
)
def test_orders(files, order, expected):
    tasks = [1, 2, 1, {"flops": "5Gf", "after": ["c"]}]
    assert files.tasks(1, tasks, order=order, dispatch="pull").tasks["start"].tolist() == expected


def test_a_release_holds_a_task_back(files):
    tasks = [{"flops": "1Gf", "release": 10}, {"flops": "1Gf", "after": ["a"], "release": "1min"}]
    result = files.tasks(1, tasks)
    assert (result.tasks["start"].tolist(), result.metrics["makespan"]) == ([10, 60], 51)


def test_every_heuristic_meets_the_same_noise(files):
    def factors(noise, **options):
        bag = "bag:tasks=600,law=constant,flops=1"
        return simsched.run_tasks(files.cluster(3), bag, noise=noise, **options).tasks["flops"]

    uniform = factors(0.5)
    assert uniform.tolist() == factors(0.5, score="random", order="longest").tolist()
    assert uniform.tolist() != factors(0.5, seed=1).tolist()
    assert (uniform.min(), uniform.max()) == pytest.approx((1, 1.5), abs=0.01)
    assert factors("lognormal:0.5").mean() == pytest.approx(1, abs=0.05)
    assert factors(-2).min() == 0


def test_a_users_score_from_a_file_with_a_value_and_a_tie_break(files):
    rule = files.write(
        "mine.py", "def score(hosts, task, rack=0):\n    return hosts.rack != rack, hosts.tasks\n"
    )
    platform = files.hosts(*({"props": {"rack": rack}} for rack in (1, 2, 2)))
    result = files.tasks(platform, [1] * 3, score=f"{rule}:score:rack=2", log_decisions=True)
    assert hosts_of(result) == "121"
    second = [(d["host"], d["score"], d["tie_breaks"]) for d in rows(result.decisions)[3:6]]
    assert second == [("h2", 0, "0"), ("h1", 0, "1"), ("h0", 1, "0")]


def overwrite(hosts, task):
    hosts.tasks[0] = 5


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda hosts, task: 1, "a number for each of the 2 hosts"),
        (lambda hosts, task: np.array([1, np.nan]), "NaN"),
        (lambda hosts, task: hosts.sped, "did you mean 'speed'"),
        (overwrite, "read-only"),
    ],
)
def test_a_faulty_score_is_named(files, score, message):
    with pytest.raises(simsched.PolicyError, match=message):
        files.tasks(2, [1], score=score)


@pytest.mark.parametrize("policy", ["easy", "conservative"])
@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("fastest", ["4", "5-6", "0 7"]),
        ("least-loaded", ["0", "4-5", "1-2"]),
        ("load-speed", ["4", "0-1", "5-6"]),
        ("best-fit", ["0", "1-2", "4-5"]),
        (lambda hosts, task: -hosts.index, ["4", "5-6", "0 7"]),
    ],
)
def test_scores_choose_hosts_under_backfilling(files, policy, score, expected):
    platform = files.hosts({"core": 4}, {"speed": "2Gf", "core": 4})
    jobs = [(0, 10, 1, 10), (0, 10, 2, 10), (0, 10, 2, 10)]
    result = files.batch(platform, jobs, policy=policy, score=score, reference_speed="1Gf")
    assert result.jobs["allocated_resources"].tolist() == expected


def test_work_on_a_host_that_stops_for_good_is_an_error(files):
    stopping = files.hosts({"speed_file": files.profile("1 0\n")})
    with pytest.raises(simsched.SimulationError, match="'h0' stays at 0"):
        files.tasks(stopping, [5])

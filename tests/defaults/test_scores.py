"""default-score, full-hosts and implicit-master: the default score, and when tasks are pulled."""

import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from support import cli, faults, notes

EIGHT = "bag:tasks=8,law=constant"


def test_the_default_score_uses_every_core(files):
    result = simsched.run_tasks(files.hosts({"core": 1}, {"core": 8}), "bag:tasks=9,law=constant")
    assert result.metrics["makespan"] == 10


@given(
    speeds=st.lists(st.sampled_from(["1Gf", "1.7Gf", "2Gf", "3Gf"]), min_size=2, max_size=5),
    cores=st.sampled_from([1, 3, 8]),
)
def test_on_equal_cores_the_default_score_chooses_as_load_speed_does(files, speeds, cores):
    platform = files.hosts(*({"speed": speed, "core": cores} for speed in speeds))
    default, by_speed = (
        simsched.run_tasks(platform, "bag:tasks=60,rate=2", score=score).tasks["host"].tolist()
        for score in (None, "load-speed")
    )
    assert default == by_speed


@pytest.mark.parametrize(
    "score",
    [
        *("fastest", "data-local", "kube", "kube:least=0,most=3", "least-allocated"),
        *("most-allocated", "balanced-allocation", "capacity-ratio", "nomad-binpack"),
        *("nomad-spread", "nova", "tetris", "gpu-best-fit", "gpu-packing", "fgd"),
    ],
)
def test_a_score_that_prices_no_queue_is_offered_only_hosts_with_room(files, score):
    result = simsched.run_tasks(files.cluster(4, memory="4GiB"), EIGHT, score=score)
    assert (result.metrics["makespan"], result.options["dispatch"]) == (20, "pull")
    assert notes(result) == ""


@pytest.mark.parametrize("score", [None, "earliest-finish", "best-fit", "round-robin"])
def test_other_scores_push(files, score):
    result = simsched.run_tasks(files.cluster(4), EIGHT, score=score)
    assert (result.metrics["makespan"], result.options["dispatch"]) == (20, "push")
    assert not result.tasks["assigned"].any()


def test_the_users_own_dispatch_holds_and_is_in_the_command(files):
    result = simsched.run_tasks(files.cluster(4), EIGHT, score="fastest", dispatch="push")
    assert (result.metrics["makespan"], result.options["dispatch"]) == (80, "push")
    assert "--dispatch=push" in result.summary["command"]
    assert "7 tasks queued on a full host" in notes(result)


def by_speed(hosts, task, weight=1):
    return -weight * hosts.speed


by_speed.assumes_room = True


class WeightedSum:
    def __init__(self, load):
        self.load = load
        self.assumes_room = not load

    def score(self, hosts, task):
        return self.load * hosts.tasks - hosts.speed / 1e9


@pytest.mark.parametrize(
    ("score", "dispatch"),
    [
        (by_speed, "pull"),
        (partial(by_speed, weight=2), "pull"),
        (WeightedSum(0), "pull"),
        (WeightedSum(0).score, "pull"),
        (partial(WeightedSum, load=0), "pull"),
        (WeightedSum(1), "push"),
    ],
)
def test_a_users_score_declares_it_too(files, score, dispatch):
    result = simsched.run_tasks(files.cluster(4), EIGHT, score=score)
    assert (result.metrics["makespan"], result.options["dispatch"]) == (20, dispatch)


def test_the_declaration_is_read_from_a_file(files):
    rule = files.write(
        "mine.py", "def score(hosts, task):\n    return -hosts.speed\nscore.assumes_room = True\n"
    )
    done = cli("tasks", files.cluster(4), EIGHT, "--score", rule, "--out", files.folder / "out")
    summary = json.loads((files.folder / "out" / "summary.json").read_text())
    assert (summary["metrics"]["makespan"], summary["options"]["dispatch"]) == (20, "pull"), done


def test_tasks_that_leave_a_plan_are_pulled_too(files):
    gone = {"state_file": files.profile("1 0\n")}
    platform = files.hosts({}, {}, gone)
    result = files.tasks(platform, [10] * 6, planner="mct", score="fastest")
    assert result.metrics["makespan"] == 30
    assert faults(result, files.folder) == []


def test_one_byte_of_input_does_not_pile_tasks_on_one_host(files):
    platform = files.cluster(4, lat="10us")
    result = simsched.run_tasks(platform, f"{EIGHT},input_bytes=1", score="data-local")
    assert result.metrics["makespan"] == pytest.approx(20, abs=0.001)


def test_a_note_names_the_worker_on_which_inputs_start(files):
    task = {"flops": "1Gf", "input_bytes": "100GB"}
    result = files.tasks(4, [task])
    assert result.metrics["makespan"] == 1
    assert "The inputs start on 'n0'" in notes(result)
    assert notes(files.tasks(4, [1])) == ""
    assert notes(files.tasks(files.hosts({"id": "master_host"}, {}), [task])) == ""

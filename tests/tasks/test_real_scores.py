"""The scores of Kubernetes, Nomad, Nova and Tetris, and those for shared GPUs."""

import json
import math
from functools import partial

import numpy as np
import pytest

import simsched
from simsched.rules.scores import gpu_sharing, kubernetes, packing
from support import notes, rows, shared

NAMES = {"cpu": "cores", "memory": "memory", "x": "gpus", "y": "fpgas"}


def cases(name):
    return json.loads(shared("reference/scores.json").read_text())[name]


def hosts_with(**columns):
    arrays = {name: np.array(column, float) for name, column in columns.items()}
    return simsched.Hosts(arrays.__getitem__, np.arange(len(next(iter(columns.values())))))


def hosts_of(case):
    """The projects' tests ask for no CPU, or give hosts none, which no run could do."""
    columns = {}
    for theirs, ours in NAMES.items():
        unit = 1000 if theirs == "cpu" else 1
        unstated = math.inf if theirs == "memory" else 0
        capacity = np.array([host["capacity"].get(theirs, unstated) for host in case["hosts"]])
        used = np.array([host["used"].get(theirs, 0) for host in case["hosts"]])
        needed = np.full(len(used), case["request"].get(theirs, 0))
        columns[ours], columns[f"needed_{ours}"] = capacity / unit, needed / unit
        columns[f"spare_{ours}"] = (capacity - used - needed) / unit
    return hosts_with(**columns)


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("kube-least", partial(kubernetes.LeastAllocated, stand_ins=False)),
        ("kube-most", partial(kubernetes.MostAllocated, stand_ins=False)),
        ("kube-balanced", partial(kubernetes.BalancedAllocation, classic=True)),
        ("kube-ratio", partial(kubernetes.CapacityRatio, stand_ins=False)),
    ],
)
def test_the_cases_of_kubernetes(name, score):
    for case in cases(name)["cases"]:
        values = {ours: case["weights"].get(theirs, 0) for theirs, ours in NAMES.items()}
        if "shape" in case:
            values["shape"] = "+".join(f"{x}/{y}" for x, y in case["shape"])
        assert (-score(**values).score(hosts_of(case), None)).tolist() == case["expected"], case


def test_the_curves_of_kubernetes():
    for case in cases("kube-curve")["cases"]:
        assert (
            kubernetes.on_curve(case["points"], np.array(case["at"])).tolist() == case["expected"]
        )


def test_the_cases_of_nomad():
    for case in cases("nomad")["cases"]:
        hosts = hosts_of({"hosts": [case], "request": {}})
        found = {"binpack": packing.NomadBinpack("all"), "spread": packing.NomadSpread("all")}
        found = {name: -rule.score(hosts, None)[0] for name, rule in found.items()}
        assert found == pytest.approx(case["expected"], abs=cases("nomad")["tolerance"])


def test_the_cases_of_nova():
    for case in cases("nova")["cases"]:
        free, ample = np.maximum(case["free"], 0), [1e6] * len(case["free"])
        hosts = hosts_with(cores=ample, memory=ample, free_cores=free, free_memory=free)
        name = "memory" if case["weigher"] == "ram" else "cores"
        points = -packing.Nova(**{"memory": 0, "cores": 0, name: case["multiplier"]}).score(
            hosts, None
        )
        order = np.argsort(-points, kind="stable")
        found = {"first": order[0], "last": order[-1], "top": points.max(), "bottom": points.min()}
        assert {key: found[key] for key in case["expected"]} == case["expected"]


def test_the_cases_of_fgds_fragments():
    given = cases("fgd-fragments")
    for case in given["cases"]:
        weights = {
            gpu_sharing.Request(cpu, milli, gpus, models): share
            for cpu, gpus, milli, models, share in given["classes"][case["classes"]]
        }
        fragments = gpu_sharing.Fragments(weights, [case["model"]])
        found = fragments.of(fragments.row(0, case["free_cpu"]), np.array(case["free_gpus"]))
        assert found == pytest.approx(case["expected"], abs=given["tolerance"])


def test_the_cases_of_gpu_packing():
    for case in cases("gpu-packing")["cases"]:
        free = np.array([case["free_gpus"]])
        request = gpu_sharing.Request(0, case["gpu_milli"], case["num_gpu"], "")
        assert gpu_sharing.packing_points(free, free.shape[1], request) == [case["expected"]]


def points(result, task):
    """Each host's score for the task, as its own system gives it."""
    return {row["host"]: -row["score"] for row in rows(result.decisions) if row["task_id"] == task}


def asking(seconds=100, **requires):
    return {"flops": f"{seconds * requires.get('cores', 1)}Gf", "requires": requires}


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("least-allocated", 37),
        ("least-allocated:cores=1,memory=2", 41),
        ("least-allocated:gpus=5", 37),
        ("most-allocated", 62),
        ("balanced-allocation:classic=1", 87),
        ("balanced-allocation", 68),
        ("capacity-ratio:shape=0/10+100/0", 38),
        ("capacity-ratio:0/0+50/0+100/10", 50),
        ("kube", 105),
        ("kube:classic=1", 124),
        ("kube:least=0,balanced=2,most=1,classic=1", 236),
        ("nomad-binpack", 20 - 10**0.25 - 10**0.5),
        ("nomad-spread", 10**0.25 + 10**0.5 - 2),
        ("nova:memory=-1,cores=3", 2),
        ("tetris", 0.75 + 0.5),
        ("gpu-best-fit", 87),
        ("gpu-best-fit:cores=4,gpus=2", 37),
        ("gpu-packing", 0),
    ],
)
def test_a_task_on_an_empty_host(files, score, expected):
    platform = files.cluster(1, cores=4, memory=10_000, gpus=2)
    result = files.tasks(platform, [asking(cores=3, memory=5000)], score=score, log_decisions=True)
    assert points(result, "a") == {"n0": pytest.approx(expected)}


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("least-allocated", [71, 60]),
        ("most-allocated:gpus=2", [39, 40]),
        ("balanced-allocation:classic=1", [100, 100]),
        ("balanced-allocation:gpus=1,classic=1", [89, 100]),
    ],
)
def test_what_a_host_does_not_state_is_left_out(files, score, expected):
    platform = files.hosts({"core": 7, "props": {"memory": 35, "gpus": 1}}, {"core": 5})
    task = {"implementations": [asking(cores=2, memory=10, gpus=0.5), asking(200, cores=2)]}
    result = files.tasks(platform, [task], score=score, log_decisions=True)
    assert [points(result, "a")[host] for host in ("h0", "h1")] == expected


@pytest.mark.parametrize(
    ("score", "hosts"),
    [
        ("kube", "012012"),
        ("most-allocated", "000011"),
        ("nomad-binpack:sample=all", "000011"),
        ("nomad-spread:sample=all", "012012"),
        ("nova", "012012"),
        ("nova:-1,-1", "000011"),
        ("tetris", "012012"),
    ],
)
def test_scores_spread_or_pack(files, score, hosts):
    platform, tasks = files.cluster(3, cores=4, memory="8GB"), [asking(memory="2GB")] * 6
    result = files.tasks(platform, tasks, score=score, dispatch="pull")
    assert "".join(name[1] for name in result.tasks["host"]) == hosts
    assert notes(result) == ""


def test_a_note_says_when_such_a_score_judged_full_hosts(files):
    result = files.tasks(
        files.cluster(3, cores=2), [1] * 5, score="most-allocated", dispatch="push"
    )
    assert set(result.tasks["host"]) == {"n0"}
    assert "3 tasks queued on a full host" in notes(result) and "--dispatch pull" in notes(result)


@pytest.mark.parametrize(("score", "gpu", "expected"), [("fgd", "1", 54), ("gpu-packing", "1", 94)])
def test_a_share_on_gpus_with_1000_and_600_free(files, score, gpu, expected):
    classes = files.write("classes.csv", "flops,gpus\n1,0.5\n1,1\n")
    score = f"fgd:classes={classes}" if score == "fgd" else score
    tasks = [asking(1, gpus=1), asking(gpus=0.4), asking(gpus=0.5) | {"release": 2}]
    result = files.tasks(files.cluster(1, cores=64, gpus=2), tasks, score=score, log_decisions=True)
    assert result.tasks["gpu_ids"].tolist() == ["0", "1", gpu]
    assert points(result, "c") == {"n0": expected}


def test_fgd_leaves_the_fullest_gpu_to_a_request_that_fits_it(files):
    classes = files.write("classes.csv", "flops,gpus\n1,0.6\n")
    tasks = [asking(gpus=0.4), asking(gpus=0.3)]
    platform = files.cluster(1, cores=8, gpus=2)
    result = files.tasks(platform, tasks, score=f"fgd:classes={classes}")
    assert result.tasks["gpu_ids"].tolist() == ["0", "1"]
    assert result.summary["inputs"]["score"]["name"] == "classes.csv"
    assert files.tasks(platform, tasks).tasks["gpu_ids"].tolist() == ["0", "0"]


def test_fgds_classes_cover_95_percent_and_ties_go_to_the_larger():
    tasks = [simsched.Task("", 0, cores) for cores in [1] * 17 + [2, 3, 4]]
    typical = gpu_sharing.typical_requests(tasks)
    assert {request.cpu_milli: n for request, n in typical.items()} == {1000: 17, 4000: 1, 3000: 1}


def test_fragments_equal_their_definition():
    rng = np.random.default_rng(1)
    shapes = [(0, 0), (300, 1), (550, 1), (1000, 1), (1000, 2), (1000, 4)]
    weights = {
        gpu_sharing.Request(1000 * int(rng.integers(1, 9)), milli, gpus, models): rng.random()
        for milli, gpus in shapes
        for models in ("", "A", "a|B")
    }
    fragments = gpu_sharing.Fragments(weights, ["A", "B", "C"])
    for _ in range(300):
        model, cpu = rng.integers(3), 500 * rng.integers(20)
        free = rng.choice([0, 299, 300, 700, 1000, 1000], 5)

        def waste(request, model=model, cpu=cpu, free=free):
            suits = not request.models or "ABC"[model] in request.models.upper()
            fits = (
                suits
                and cpu >= request.cpu_milli
                and sum(free >= request.gpu_milli) >= request.gpus
            )
            return free[free < request.gpu_milli].sum() if request.gpus and fits else free.sum()

        expected = sum(weight * waste(request) for request, weight in weights.items())
        assert fragments.of(fragments.row(model, cpu), free) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("kube:least=high", "least: cannot read 'high'"),
        ("kube:cpu=1", "it takes least, balanced, most, cores"),
        ("most-allocated:cores=-1", "cannot be negative"),
        ("capacity-ratio:shape=50/1+20/3", "expected points such as"),
        ("capacity-ratio:shape=0/0+100/100", "whole scores from 0 to 10"),
        ("kube:percentage=101", "expected 1 to 100"),
        ("kube:classic=2", "classic: cannot use '2'; expected 1 or 0"),
        ("nomad-binpack:sample=0", "expected a count, service or all"),
        ("fgd:classes=absent.csv", "absent.csv: No such file"),
    ],
)
def test_a_wrong_value_is_named(files, score, message):
    with pytest.raises(simsched.InputError, match=message):
        files.tasks(1, [1], score=score)

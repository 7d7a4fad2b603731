"""The fields of a job that simsched does not know reach users' rules."""

import copy
import json
import pickle

import numpy as np
import pytest

import simsched
from simsched.workload.batch.jobs import Labels
from support import notes, starts

TABLE = """id,submit,run_time,cpus,walltime,deadline,team name
a,0,10,1,99,30,red
b,0,10,1,99,NA,
c,0,10,1,99,10,blue
"""
LABELS = [{"deadline": 30, "team name": "red"}, {}, {"deadline": 10, "team name": "blue"}]


def batsim(files, extras):
    jobs = [
        {"id": n, "subtime": 0, "res": 1, "profile": "p", "walltime": 99} | extra
        for n, extra in enumerate(extras)
    ]
    return files.json({"jobs": jobs, "profiles": {"p": {"type": "delay", "delay": 10}}})


def plain(extras):
    return [{"submit": 0, "run_time": 10, "cpus": 1, "walltime": 99} | each for each in extras]


@pytest.fixture(params=["csv", "dicts", "nested", "batsim", "extra_data", "extra_data as text"])
def workload(request, files):
    return {
        "csv": files.write("jobs.csv", TABLE),
        "dicts": plain(LABELS),
        "nested": plain({"labels": each} for each in LABELS),
        "batsim": batsim(files, LABELS),
        "extra_data": batsim(files, [{"extra_data": each} for each in LABELS]),
        "extra_data as text": batsim(files, [{"extra_data": json.dumps(x)} for x in LABELS]),
    }[request.param]


def labels_seen(files, workload):
    seen = files.numbered(".jsonl", "")

    def decide(view, events):
        with seen.open("a") as file:
            file.writelines(json.dumps(dict(job.labels)) + "\n" for job in events.arrived)
        while (job := view.head) and view.place(job):
            yield simsched.Start(job)

    simsched.run_batch(files.cluster(1), workload, policy=decide)
    return list(map(json.loads, seen.read_text().splitlines()))


def test_a_policy_sees_the_labels(files, workload):
    assert labels_seen(files, workload) == LABELS


@pytest.mark.parametrize("fixed_keys", [False, True])
def test_an_order_has_a_column_for_each_label(files, workload, fixed_keys):
    def order(jobs, view):
        return jobs["team name"] == "", np.nan_to_num(jobs.deadline)

    order.fixed_keys = fixed_keys
    result = simsched.run_batch(files.cluster(1), workload, order=order)
    assert starts(result) == [10, 20, 0]
    assert "Only your own rules can see them, as labels" in notes(result)


def test_a_column_of_labels_follows_the_queue_as_jobs_come_and_go(files):
    jobs = plain([{}, {"due": 5}, {"due": 4}, {"submit": 15, "due": 1}, {"submit": 15}])
    result = simsched.run_batch(
        files.cluster(1), jobs, order=lambda jobs, view: np.nan_to_num(jobs.due, nan=9)
    )
    assert starts(result) == [30, 10, 0, 20, 40]


def test_a_predictor_and_a_score_see_the_labels(files):
    result = simsched.run_batch(
        files.cluster(3),
        plain([{"guess": 20, "near": "n2"}, {"guess": 40, "near": "n1"}]),
        predictor=lambda job: job.labels["guess"],
        score=lambda hosts, task: hosts.name != task.labels["near"],
    )
    assert result.jobs["predicted_run_time"].tolist() == [20, 40]
    assert result.jobs["allocated_resources"].tolist() == ["2", "1"]


def test_batsims_labels_keep_their_shape(files):
    extras = [{"extra_data": "gold"}, {"needs": [1, 2], "gone": None}]
    assert labels_seen(files, batsim(files, extras)) == [{"extra_data": "gold"}, {"needs": [1, 2]}]


def test_a_misspelt_label_gets_a_hint(files):
    with pytest.raises(simsched.PolicyError, match="did you mean 'deadline'"):
        simsched.run_batch(files.cluster(1), plain(LABELS), order=lambda jobs, view: jobs.dedline)


def test_no_column_of_a_saved_run_is_a_label(files):
    platform = files.cluster(1, wattage_per_state="100:200")
    sleep = {"idle_timeout": 1, "boot_time": 1, "shutdown_time": 1, "sleep_watts": 1}
    result = simsched.run_batch(platform, plain([{}, {"submit": 50}]), **sleep)
    assert "boot_wait" in result.jobs
    result.save(files.folder / "run")
    assert labels_seen(files, files.folder / "run/jobs.csv") == [{}, {}]


def test_the_outcomes_in_batsims_output_are_no_labels(files):
    jobs = plain([{"finish_time": 10, "Turnaround Time": 10, "profile": "p"}])
    assert labels_seen(files, jobs) == [{"profile": "p"}]


def test_a_job_can_be_copied_but_its_labels_cannot_be_changed():
    job = simsched.Job("1", 0, 0, 1, 10, labels=Labels({"a": 1}))
    assert copy.deepcopy(job).labels == pickle.loads(pickle.dumps(job)).labels == {"a": 1}
    with pytest.raises(TypeError):
        job.labels["a"] = 2


def labels_of(files, workload):
    def predict(job):
        simsched.log(label=repr(job.labels["x"]))
        return job.estimate

    result = simsched.run_batch(files.cluster(1), workload, predictor=predict)
    return result.log["label"].tolist(), result


@pytest.mark.parametrize(
    "text",
    ['submit,run_time,cpus,x\n0,"1,200",1,"0,1"\n', "submit;run_time;cpus;x\n0;1.200;1;2.5\n"],
)
def test_a_label_does_not_decide_how_a_run_time_is_read(files, text):
    with pytest.raises(simsched.InputError, match="decimals or thousands"):
        simsched.run_batch(files.cluster(1), files.write("w.csv", text))


def test_a_list_in_a_label_is_no_number_and_infinity_is_one(files):
    job = {"submit": 0, "run_time": 1.125, "cpus": 1}
    labels, result = labels_of(files, [job | {"x": [0, 1]}])
    assert (labels, result.metrics["makespan"]) == (["'0,1'"], 1.125)
    assert labels_of(files, [job | {"x": 30}, job | {"x": float("inf")}])[0] == ["30.0", "inf"]

"""Times that are given beside a workload with dates follow its clock."""

import json

import pytest

import simsched
from support import faults, starts

NINE, AT_NINE = "2024-03-04T09:00:00", 1709542800
TEN = "2024-03-04T10:00:00"


def resize(files, back):
    return files.write("r.csv", f"time,host,resource,change\n0,n0,cores,-1\n{back},n0,cores,1\n")


@pytest.mark.parametrize(("back", "makespan"), [("1h", 200), (TEN, 200), ("30", 130)])
def test_resizes_count_from_the_first_release(files, back, makespan):
    tasks = [{"flops": "100Gf", "release": NINE}] * 2
    result = simsched.run_tasks(files.cluster(1, cores=2), tasks, resize=resize(files, back))
    assert result.metrics["makespan"] == pytest.approx(makespan)
    assert faults(result, files.folder) == []


@pytest.mark.parametrize("time", ["30min", "2024-03-04T09:30:00", AT_NINE + 1800])
def test_a_snapshot_counts_from_the_first_submission(files, time):
    jobs = [{"submit": NINE, "run_time": 3600, "cpus": 1}]
    result = simsched.run_batch(files.cluster(1), jobs, snapshot_at=time)
    assert result.tables["queue"]["state"].tolist() == ["running"]


def reservation(files, arrival):
    stage = {"duration": 100_000, "num-containers": 1, "capability": {"memory": 1, "vCores": 1}}
    stages = {"reservation-request-interpreter": 1, "reservation-request": [stage]}
    window = {"arrival": arrival * 1000, "deadline": (arrival + 100) * 1000}
    body = {"reservation-definition": window | {"reservation-requests": stages}}
    return files.write("requests.json", json.dumps(body))


@pytest.mark.parametrize("arrival", [50, AT_NINE + 50])
def test_reservations_count_from_the_first_submission(files, arrival):
    jobs = [{"submit": NINE, "run_time": 60, "cpus": 1, "walltime": 60}]
    result = simsched.run_batch(files.cluster(1), jobs, reservations=reservation(files, arrival))
    assert starts(result) == [AT_NINE + 150]


def test_a_date_is_refused_beside_a_workload_that_has_none(files):
    refusal = "is a date, but the workload's times are not"
    with pytest.raises(simsched.InputError, match=f"--snapshot-at: .*{refusal}"):
        files.batch(1, [(0, 10, 1, 10)], snapshot_at=NINE)
    with pytest.raises(simsched.InputError, match=f"request-1: arrival: .*{refusal}"):
        files.batch(1, [(0, 10, 1, 10)], reservations=reservation(files, AT_NINE))
    with pytest.raises(simsched.InputError, match=f"line 3: time: .*{refusal}"):
        files.tasks(files.cluster(1, cores=2), [1], resize=resize(files, TEN))


@pytest.mark.parametrize("as_json", [False, True])
def test_among_dates_a_task_with_no_release_is_there_from_the_first(files, as_json):
    def makespan(last):
        tasks = [{"id": "a", "flops": "10Gf", "release": NINE}, {"id": "b", "flops": "10Gf"} | last]
        workload = files.json({"tasks": tasks}) if as_json else tasks
        return simsched.run_tasks(files.cluster(1), workload).metrics["makespan"]

    assert makespan({}) == pytest.approx(20)
    with pytest.raises(simsched.InputError, match="some times are dates, but 60 is not"):
        makespan({"release": 60})


def test_an_eligible_time_is_on_the_clock_of_the_submissions(files):
    jobs = [{"submit": NINE, "run_time": 60, "cpus": 1, "eligible": 600}]
    with pytest.raises(simsched.InputError, match="some times are dates, but 600 is not"):
        simsched.run_batch(files.cluster(1), jobs)

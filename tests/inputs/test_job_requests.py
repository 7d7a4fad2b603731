"""The columns of a table of jobs that state a request are used, or refused."""

import pytest

import simsched
from support import faults, notes, starts


def job(name, cpus=1, submit=0, **more):
    return {"id": name, "submit": submit, "run_time": 10, "cpus": cpus, "walltime": 99, **more}


def places(result):
    return result.jobs["allocated_resources"].tolist()


ARRAY = [job(name, array="my sweep", throttle=2) for name in "abcde"]


def test_a_throttle_holds_members_back_and_a_child_waits_for_them_all(files):
    platform = files.cluster(8)
    result = simsched.run_batch(platform, [*ARRAY, job("f", after="my sweep"), job("g")])
    assert starts(result) == [0, 0, 10, 10, 20, 30, 0]
    assert faults(result, files.folder) == []
    again = simsched.run_batch(platform, files.folder / "audited/jobs.csv")
    assert starts(again) == starts(result)


def test_a_table_with_its_own_predictions_keeps_its_throttle(files):
    jobs = [member | {"predicted_run_time": 10} for member in ARRAY]
    assert starts(simsched.run_batch(files.cluster(8), jobs)) == [0, 0, 10, 10, 20]


def test_an_older_result_replays_by_its_eligible_times_and_not_by_its_throttle(files):
    outcome = {"predicted_run_time": 10, "final_state": "COMPLETED_SUCCESSFULLY"}
    jobs = [member | outcome | {"eligible_time": n} for n, member in enumerate(ARRAY)]
    assert starts(simsched.run_batch(files.cluster(8), jobs)) == [0, 1, 2, 3, 4]


def test_min_nodes_spreads_a_job_or_has_it_rejected(files):
    jobs = [job("a", 2, min_nodes=2), job("b", 3, min_nodes=3)]
    result = simsched.run_batch(files.cluster(2, cores=4), jobs)
    assert places(result)[0] == "0 4"
    assert result.jobs["final_state"][1] == "REJECTED"


@pytest.mark.parametrize("max_nodes, start", [(0, 0), (1, 10)])
def test_max_nodes_makes_a_job_wait_for_one_host(files, max_nodes, start):
    jobs = [job("a", 2, nodes=2), job("b", 2, max_nodes=max_nodes)]
    assert starts(simsched.run_batch(files.cluster(2, cores=2), jobs)) == [0, start]


@pytest.mark.parametrize("cell, start", [(1, 10), ("TRUE", 10), ("yes", 10), (False, 0), ("", 0)])
def test_an_exclusive_job_has_its_host_to_itself(files, cell, start):
    jobs = [job("a", exclusive=cell), job("b")]
    assert starts(simsched.run_batch(files.cluster(1, cores=4), jobs)) == [0, start]


def test_a_hold_counts_beside_an_eligible_time_and_beside_parents(files):
    jobs = [job("a", held_until=5), job("b", held_until=5, eligible=7)]
    jobs.append(job("c", held_until=40, after="a"))
    assert starts(simsched.run_batch(files.cluster(4), jobs)) == [5, 7, 40]


def test_a_recorded_state_is_kept_and_what_is_not_used_is_named(files):
    jobs = [job("a", recorded_state="cancelled by 7", final_state="REJECTED", grace_time=5)]
    result = simsched.run_batch(files.cluster(1), jobs)
    assert result.jobs["final_state"].tolist() == ["COMPLETED_KILLED"]
    assert "columns not used: final_state, grace_time." in notes(result)
    assert "labels" not in notes(result)


@pytest.mark.parametrize(
    "jobs, words",
    [
        ([job("a", array="x", throttle=1.5)], "row 0 .* throttle: cannot use '1.5'"),
        ([job("a", throttle=2)], "row 0 .* name it in the column array"),
        ([job("a", exclusive="user")], "row 0 .* exclusive: cannot read 'user'"),
        ([job("a", max_nodes=-1)], "row 0 .* max_nodes: cannot use '-1'"),
        ([job("a", 2, min_nodes=3)], "2 cpus cannot fill 3 nodes"),
        ([job("a", 4, min_nodes=3, max_nodes=2)], "make them agree"),
        ([job("a", 4, nodes=3, max_nodes=2)], "make them agree"),
        ([*ARRAY, job("f", array="my sweep")], "jobs a and f of array my sweep differ in throttle"),
        ([job("a", array="x"), job("b", submit=1, array="x"), job("c", after="x")], "in submit"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(files, jobs, words):
    with pytest.raises(simsched.InputError, match=words):
        simsched.run_batch(files.cluster(4), jobs)

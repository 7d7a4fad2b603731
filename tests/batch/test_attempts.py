"""attempts.csv: a row for each stay of a job on its processors."""

import math

import pytest

import simsched
from support import rows

MASTER = {"id": "master_host"}


def story(result, *columns):
    return [tuple(row[name] for name in columns) for row in rows(result.attempts)]


def test_a_lost_attempt_has_its_row_and_the_work_that_it_did(files):
    fails = {"speed": "2Gf", "state_file": files.profile("4 0\n")}
    platform = files.hosts(MASTER, fails, "1Gf")
    result = files.batch(platform, [(0, 10, 1, 20)], reference_speed="1Gf")
    columns = "attempt", "assigned", "finish", "ending", "allocated_resources", "work_done"
    assert story(result, *columns) == [(1, 0, 4, "lost", "0", 8), (2, 4, 14, "done", "1", 10)]
    assert rows(result.lost) == [{"job_id": "1", "start": 0, "end": 4, "allocated_resources": "0"}]


def test_a_killed_job_has_done_what_its_slowest_host_did(files):
    slows = {"speed_file": files.profile("0 1\n10 0.5\n")}
    result = files.batch(files.hosts(MASTER, slows, "1Gf"), [(0, 100, 2, 30)])
    assert story(result, "finish", "ending", "work_done") == [(30, "timed_out", 20)]


def test_work_is_counted_without_the_penalty(files):
    options = {"levels": "1,2,4", "penalty": "linear:1"}
    result = files.batch(4, [(0, 50, 1, 50), (0, 40, 2, 30)], **options)
    assert story(result, "finish", "work_done") == [(50, 50), (30, 15)]


def test_an_attempt_that_is_lost_while_its_host_boots_did_no_work(files):
    fails = {"state_file": files.profile("103 0\n110 1\n")}
    jobs = [(0, 1, 1, 5), (100, 10, 1, 20)]
    result = files.batch(files.hosts(MASTER, fails), jobs, idle_timeout=5, boot_time=8)
    assert story(result, "assigned", "start", "finish", "ending", "work_done")[1:] == [
        (100, 103, 103, "lost", 0),
        (110, 110, 120, "done", 10),
    ]


def test_a_job_that_is_lost_and_then_rejected_keeps_its_attempt(files):
    def decide(view, events):
        for job in events.arrived:
            yield simsched.Reject(job) if events.lost else simsched.Start(job)

    fails = {"state_file": files.profile("4 0\n")}
    result = files.batch(files.hosts(MASTER, fails, "1Gf"), [(0, 10, 1, 20)], policy=decide)
    assert story(result, "finish", "ending") == [(4, "lost")]
    [job] = rows(result.jobs)
    assert job["final_state"] == "REJECTED" and math.isnan(job["starting_time"])


@pytest.mark.parametrize(
    ("state", "ending"),
    [("FAILED", "failed"), ("CANCELLED", "cancelled"), ("TIMEOUT", "timed_out")],
)
def test_an_attempt_ends_as_the_log_says(files, state, ending):
    log = files.write(
        "sacct.txt",
        "JobID|Submit|Start|End|NCPUS|Timelimit|State\n"
        f"1|2024-05-01T00:00:00|2024-05-01T00:00:00|2024-05-01T00:01:00|1|00:01:00|{state}\n",
    )
    result = simsched.run_batch(files.cluster(1), log)
    assert story(result, "ending", "work_done") == [(ending, 60)]


def test_the_work_of_a_batsim_delay_is_its_time_and_that_of_a_parallel_task_is_unknown(files):
    profiles = {
        "wait": {"type": "delay", "delay": 50},
        "talk": {"type": "parallel_homogeneous", "cpu": 1e9, "com": 0},
    }
    jobs = [
        {"id": name, "subtime": 0, "res": 1, "walltime": 20, "profile": name} for name in profiles
    ]
    workload = files.json({"nb_res": 2, "jobs": jobs, "profiles": profiles})
    work = simsched.run_batch(files.cluster(2), workload).attempts["work_done"]
    assert work[0] == 20 and math.isnan(work[1])


def test_a_promise_that_is_no_time_is_the_policys_fault(files):
    def decide(view, events):
        yield simsched.Promise(view.head, "soon")

    with pytest.raises(simsched.PolicyError, match="promised job 1 the start 'soon'"):
        files.batch(1, [(0, 10, 1, 20)], policy=decide)

"""`check`, `explain` and the schedule's chart, on runs whose jobs were preempted or resized."""

import shutil

import numpy as np
import pytest

import simsched
from simsched.base.tables import select
from simsched.check.audit import audit
from simsched.explain.job import JobStories
from simsched.report.batch import batch_contents
from simsched.results.upgrade import upgraded
from support import faults

THREE = [
    {"id": 1, "submit": 0, "cpus": 2, "run_time": 100, "walltime": 100},
    {"id": 2, "submit": 10, "cpus": 4, "run_time": 30, "walltime": 30},
    {"id": 3, "submit": 20, "cpus": 1, "run_time": 60, "walltime": 60},
]
TWO_MALLEABLE = [
    {"id": 1, "submit": 0, "cpus": 1, "run_time": 100, "max_cpus": 8},
    {"id": 2, "submit": 10, "cpus": 1, "run_time": 100, "max_cpus": 8},
]
REQUEUE = {"on_preempt": "requeue", "checkpoint_interval": 8, "checkpoint_cost": 1}


def srtf(files, **options):
    """Job 2 displaces job 1 at time 10. The rows of attempts.csv are 1, 1, 2 and 3."""
    return simsched.run_batch(files.cluster(4), THREE, policy="preemptive", order="srtf", **options)


def equi(files):
    return simsched.run_batch(files.cluster(8), TWO_MALLEABLE, policy="equi", restart_cost=2)


def story(result, job):
    return " ".join(JobStories(result).named(job))


@pytest.mark.parametrize(
    ("options", "row", "column", "value", "fault"),
    [
        ({}, 0, "finish", 12, "job 1 (attempt 1) and job 2 both use processors 0-1 at 10"),
        ({}, 0, "work_done", 9, "leaves its job with 10 s of work, but it had 0 s, and did 9 s"),
        ({}, 1, "work_done", 80, "job 1 does 90 s of work, but it has 100 s"),
        ({}, 1, "computed_time", 95, "job 1 (attempt 2) goes on from 5 s of computed time"),
        ({}, 1, "computed_time", 101, "job 1 (attempt 2) overruns its time limit of 100 s"),
        ({}, 0, "work_lost", 4, "job 1 (attempt 1) loses work, but it ends as preempted"),
        ({}, 0, "ending", "requeued", "job 1 (attempt 1) leaves its job with 10 s of work"),
        ({}, 0, "ending", "resized", "job 1 (attempt 1) is resized, yet its job then waits"),
        ({}, 0, "ending", "resized", "job 1 has 1 preemption in jobs.csv, but attempts.csv gives"),
        ({}, 0, "allocated_resources", "0", "it asked for 2 processors and got 1"),
        ({}, 1, "ending", "preempted", "job 1 has final_state COMPLETED_SUCCESSFULLY in jobs.csv"),
        ({"restart_cost": 5}, 1, "overhead", 0, "job 1 (attempt 2) has 0 s of overhead, against"),
        ({"restart_cost": 5}, 1, "overhead", 6, "job 1 (attempt 2) has 6 s of overhead, against"),
        ({"on_preempt": "suspend"}, 0, "allocated_resources", "2-3", "goes on elsewhere"),
        (REQUEUE, 0, "work_lost", 1, "loses 1 processor-seconds, but its job's next attempt"),
        (REQUEUE, 1, "computed_time", 99, "goes on from 7 s of computed time, but its job had 9"),
    ],
)
def test_a_fault_in_the_accounts_is_found(files, options, row, column, value, fault):
    result = srtf(files, **options)
    assert faults(result, files.folder) == []
    result.attempts[column][row] = value
    assert fault in "\n".join(faults(result, files.folder))


@pytest.mark.parametrize(
    "column", ["execution_time", "starting_time", "waiting_time", "preemptions", "resizes"]
)
def test_a_preempted_jobs_row_must_agree_with_its_attempts(files, column):
    result = srtf(files)
    result.jobs[column][0] += 1
    assert faults(result, files.folder)


def test_the_work_of_a_run_with_no_preemption_is_audited_too(files):
    result = simsched.run_batch(files.cluster(4), THREE)
    result.attempts["work_done"][2] = 50
    assert faults(result, files.folder) == ["job 3 does 50 s of work, but it has 60 s"]


def test_a_resized_job_is_held_to_its_range_and_its_speedup(files):
    result = equi(files)
    assert faults(result, files.folder) == []
    result.jobs["max_cpus"][0] = 6
    result.jobs["speedup"][1] = "power:0.5"
    found = "\n".join(faults(result, files.folder))
    assert "job 1 (attempt 1) has the wrong size: it asked for 1 to 6 processors and got 8" in found
    assert "job 2 (attempt 1) goes on from" in found


def test_a_suspended_job_still_holds_its_memory(files):
    jobs = [each | {"cpus": 1, "memory": "3GB"} for each in THREE[:2]]
    platform = files.hosts({"props": {"memory": "8GB"}})
    options = {"policy": "preemptive", "order": "srtf", "on_preempt": "suspend"}
    result = simsched.run_batch(platform, jobs, **options)
    assert result.metrics["preemptions"] == 1 and faults(result, files.folder) == []
    result.hosts["memory"][0] = 5e9
    assert faults(result, files.folder) == ["the suspended job 1 puts h0 over its memory at 10"]


def test_attempts_sorted_in_a_spreadsheet_read_the_same(files):
    result = srtf(files, **REQUEUE)
    told = story(result, "1")
    result.tables["attempts"] = select(result.attempts, np.array([3, 1, 2, 0]))
    assert faults(result, files.folder) == [] and story(result, "1") == told


def test_damaged_attempts_get_a_message(files):
    result = srtf(files)
    result.tables["attempts"] = select(result.attempts, np.array([0, 1, 2]))
    assert "job 3 has 1 run in jobs.csv, but attempts.csv gives it 0" in faults(
        result, files.folder
    )
    with pytest.raises(simsched.InputError, match="has no row for job 3"):
        story(result, "1")
    result.attempts["ending"][0] = "paused"
    with pytest.raises(simsched.InputError, match="no attempt can end as 'paused'"):
        faults(result, files.folder)


def test_the_table_of_jobs_alone_is_not_judged(files):
    srtf(files).save(files.folder / "result")
    alone = shutil.copy(files.folder / "result/jobs.csv", files.folder / "alone.csv")
    with pytest.raises(simsched.InputError, match="give the result's folder"):
        audit(alone)


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        (
            {"restart_cost": 5},
            [
                "It started at 0 s, on processors 0-1.",
                "It was preempted at 10 s, to make room for job 2. It kept its work.",
                "After 30 s, it went on at 40 s, on processors 1-2.",
                "it held processors for 105 s, and waited 30 s.",
                "5 s went on starts and checkpoints",
            ],
        ),
        ({"on_preempt": "suspend"}, ["suspended at 10 s", "It kept its work and its memory."]),
        ({"on_preempt": "requeue"}, ["back to its beginning, and lost 20 processor-seconds"]),
        (REQUEUE, ["back to its last checkpoint, and lost 2 processor-seconds"]),
        (
            {"on_preempt": "cancel"},
            ["preempted and cancelled at 10 s, after 10 s, to make room for job 2."],
        ),
    ],
)
def test_a_story_says_who_displaced_the_job_and_what_it_lost(files, options, phrases):
    told = story(srtf(files, **options), "1")
    assert [phrase for phrase in phrases if phrase not in told] == []
    assert "past its time limit" not in told


def test_a_preempted_job_counts_as_waiting_in_the_stories_of_others(files):
    told = story(srtf(files), "3")
    assert "When it came, 0 of the 4 processors were free. Waiting already: job 1." in told
    assert "In the way, on the processors that it got: job 2." in told


def test_a_suspended_job_whose_host_fails_is_not_said_to_go_on(files):
    platform = files.hosts({"state_file": files.profile("25 0\n45 1\n")})
    jobs = [each | {"cpus": 1} for each in THREE[:2]]
    how = {"policy": "preemptive", "order": "srtf", "on_preempt": "suspend"}
    told = story(simsched.run_batch(platform, jobs, **how), "1")
    assert "While it was suspended, one of its hosts failed, at 25 s." in told
    assert "went on at 25" not in told and "lost 10 processor-seconds" in told


def test_the_story_of_a_resized_job(files):
    told = story(equi(files), "1")
    assert "It could run on 1 to 8 processors." in told
    assert "At 10 s it was resized from 8 processors to 4, to make room for job 2." in told


def test_the_chart_draws_each_attempt_and_the_waits_between(files):
    gantt, _, queue, *_ = batch_contents(upgraded(srtf(files)), None, None).charts
    boxes = gantt.boxes
    drawn = list(zip(boxes["owner"], boxes["from"], boxes["to"], strict=True))
    assert drawn == [(0, 0, 10), (0, 40, 130), (1, 10, 40), (2, 40, 100)]
    assert boxes["kind"][0] == "until preempted"
    steps = queue.figure_rows()[0]["steps"]
    assert dict(zip(steps["from"], steps["high"], strict=True)).items() >= {10: 1, 20: 2}.items()

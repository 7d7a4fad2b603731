"""Hosts and links that fail, in all three kinds of run."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from support import faults, finishes, rows, starts, task_graphs

CM02 = ["network/model:CM02", "network/crosstraffic:0"]
MASTER = {"id": "master_host"}


def failing(files, profile, **more):
    return {"state_file": files.profile(profile), **more}


@pytest.mark.parametrize("policy", ["fcfs", "easy:ties=sequential", "conservative"])
def test_a_job_is_requeued_in_its_old_place_or_killed(files, policy):
    platform = files.hosts(MASTER, "1Gf", failing(files, "4 0\n20 1\n"))
    jobs = [(0, 10, 2, 10), (1, 30, 2, 30)]
    requeued = files.batch(platform, jobs, policy=policy)
    assert (starts(requeued), requeued.metrics["work_lost"]) == ([20, 30], 8)
    killed = files.batch(platform, jobs, policy=policy, on_failure="kill")
    assert (finishes(killed), killed.jobs["final_state"][0]) == ([4, 50], "COMPLETED_KILLED")


def test_a_task_is_retried_elsewhere(files):
    result = files.tasks(files.hosts(MASTER, failing(files, "4 0\n"), "1Gf"), [10, 1, 1])
    first = [(row["host"], row["state"], row["finish"]) for row in rows(result.tasks)[:2]]
    assert (first, result.metrics["work_lost"]) == ([("h1", "failed", 4), ("h2", "done", 14)], 4)


@pytest.mark.parametrize(("fails_at", "states"), [(11, ["failed", "done"]), (25, ["done"])])
def test_lost_map_output_is_computed_again_if_a_reduce_needs_it(files, fails_at, states):
    platform = files.hosts(MASTER, "1Gf", failing(files, f"{fails_at} 0\n"))
    job = "input_chunks 2 map_slots 1 map_flops 10Gf reduce_flops 50Gf map_output_bytes 100"
    result = files.mapreduce(platform, job)
    assert [row["state"] for row in rows(result.tasks) if row["task_id"] == "map-1"] == states
    assert result.metrics["bytes_shuffled"] == 200


def with_failing_link(files, profile):
    platform = files.hosts(MASTER, "1Gf")
    state = f'<link state_file="{files.profile(profile)}" '
    return files.numbered(".xml", platform.read_text().replace("<link ", state))


def test_a_failed_transfer_is_tried_again(files):
    platform = with_failing_link(files, "1 0\n7 1\n")
    result = files.tasks(platform, [{"flops": "1Gf", "input_bytes": "2GB"}], cfg=CM02)
    assert result.metrics["makespan"] == pytest.approx(10, abs=1e-4)
    job = "input_chunks 1 reduces 0 map_flops 2Gf"
    assert files.mapreduce(platform, job).metrics["makespan"] == pytest.approx(7, abs=1e-3)
    assert starts(files.batch(platform, [(2, 1, 1, 1)], dispatch_bytes=1)) == pytest.approx(
        [7], abs=1e-3
    )


@pytest.mark.parametrize("kind", ["batch", "tasks", "mapreduce"])
@pytest.mark.parametrize(
    ("master", "worker", "message"),
    [
        ("5 0\n", "0 1\n", "the master's host, 'master_host', fails at time 5"),
        ("0 1\n", "5 0\n", "can never finish"),
        ("0 1\n", "4 0\n5 1\nLOOPAFTER 0\n", "lost 1,000 times"),
    ],
)
def test_a_run_that_cannot_finish_says_why(files, kind, master, worker, message):
    platform = files.hosts(failing(files, master, **MASTER), failing(files, worker))
    work = {"batch": [(0, 10, 1, 10)], "tasks": [10], "mapreduce": "input_chunks 1 map_flops 10Gf"}
    with pytest.raises(simsched.SimulationError, match=message):
        getattr(files, kind)(platform, work[kind])


def test_a_link_that_never_returns_ends_the_run(files):
    with pytest.raises(simsched.SimulationError, match="off for good"):
        files.tasks(with_failing_link(files, "1 0\n"), [{"flops": 1, "input_bytes": "2GB"}])


seeds = st.integers(0, 1000)
job = st.tuples(st.integers(0, 60), st.integers(1, 20), st.integers(1, 8), st.integers(1, 30))


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "fcfs", "on_failure": "kill"},
        {"ties": "sequential", "dispatch_bytes": "50MB", "overrun": "continue"},
        {"placement": "contiguous", "stragglers": "0.3:3", "avoid_stragglers": True},
        {"policy": "conservative"},
        {"policy": "conservative:off", "dispatch_bytes": "50MB"},
    ],
)
@given(jobs=st.lists(job, min_size=5, max_size=20), seed=seeds)
def test_every_job_ends_once_under_random_failures(files, options, jobs, seed):
    result = files.batch(files.cluster(4, cores=2), jobs, failures="40:10", seed=seed, **options)
    assert result.metrics["completed_jobs"] + result.metrics["killed_jobs"] == len(jobs)
    assert faults(result, files.folder) == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"planner": "heft"},
        {"dispatch": "pull", "speculation": "spark:0.1", "dispatch_bytes": 1e8},
    ],
)
@given(tasks=task_graphs(), seed=seeds)
def test_every_task_is_done_once_under_random_failures(files, options, tasks, seed):
    platform = files.cluster(4, cores=2, memory="4GB", gpus=1)
    result = files.tasks(platform, tasks, failures="15:5", seed=seed, **options)
    assert Counter(result.tasks["state"])["done"] == len(tasks)
    assert faults(result, files.folder) == []


@pytest.mark.parametrize("rule", ["none", "spark:0.2,1"])
@given(seed=seeds, replicas=st.integers(1, 3))
def test_every_map_and_reduce_is_done_once_under_random_failures(files, rule, seed, replicas):
    job = f"input_chunks 9 reduces 3 dfs_replicas {replicas} map_flops 6Gf reduce_flops 9Gf"
    options = {"failures": "60:10", "noise": 1, "speculation": rule, "map_output_bytes": "20MB"}
    result = files.mapreduce(4, job, seed=seed, **options)
    assert faults(result, files.folder) == []
    done = [row for row in rows(result.tasks) if (row["phase"], row["state"]) == ("reduce", "done")]
    assert all(row["bytes_fetched"] >= 9 * 20e6 for row in done)

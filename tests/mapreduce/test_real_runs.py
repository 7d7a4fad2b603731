"""Replays of recorded runs of Spark and Hadoop, and Facebook's trace."""

from collections import defaultdict

import pytest

import simsched
from support import faults, read_csv, rows, set_up, shared

POOLS = """
[pools.batch]
order = "fifo"
[pools.adhoc]
weight = 2
[pools.prod]
order = "fifo"
min_share = 4
"""
AT_ONCE = {"heartbeat": 0, "assign": "all", "replicas": 99, "speculation": "none"}


def recorded(name):
    """The jobs, with a Gflop for each second that a task took, and each one's attempts."""
    attempts = defaultdict(list)
    for row in read_csv(shared(f"reference/real-runs/{name}.csv")):
        attempts[row["job"]].append(row)
    jobs = []
    for name, own in attempts.items():
        costs = {"map": [], "reduce": []}
        for row in sorted(own, key=lambda row: int(row["task"])):
            costs[row["phase"]].append(f"{float(row['finish']) - float(row['start']):.3f}Gf")
        job = {"id": name, "submit": float(own[0]["job_submit"]), "pool": own[0].get("pool")}
        job |= {"input_chunks": len(costs["map"]), "reduces": len(costs["reduce"])}
        jobs.append(job | {f"{phase}_flops": costs[phase] for phase in costs})
    return jobs, attempts


def worst_error_against_spark(files, mode, pools):
    jobs, attempts = recorded(f"spark-{mode}")
    options = {"slots": 8, "slow_start": 1, "shuffle_pause": 0, "scheduler": mode, **AT_ONCE}
    pools = files.write("pools.toml", pools)
    result = simsched.run_mapreduce(files.cluster(1, cores=8), jobs, pools=pools, **options)
    assert faults(result, files.folder) == []
    ends = ((job["finish"], attempts[job["job_id"]][0]["job_finish"]) for job in rows(result.jobs))
    return max(abs(ours - float(theirs)) for ours, theirs in ends)


@pytest.mark.parametrize(("mode", "bound"), [("fifo", 1), ("fair", 4)])
def test_every_job_ends_when_it_did_under_spark(files, mode, bound):
    assert worst_error_against_spark(files, mode, POOLS) < bound


@pytest.mark.parametrize("left_out", ["weight = 2", "min_share = 4"])
def test_sparks_run_tells_whether_weights_and_minimum_shares_are_heeded(files, left_out):
    assert worst_error_against_spark(files, "fair", POOLS.replace(left_out, "")) > 8


def test_both_jobs_take_as_long_as_under_hadoop(files):
    jobs, attempts = recorded("hadoop")
    result = simsched.run_mapreduce(files.cluster(5, cores=6), jobs, map_slots=6, **AT_ONCE)
    for job in rows(result.jobs):
        own = attempts[job["job_id"]]
        real = max(float(a["finish"]) for a in own) - min(float(a["start"]) for a in own)
        assert job["finish"] - job["start"] == pytest.approx(real, rel=0.06)


def test_facebooks_day_has_the_published_number_of_tasks(files):
    trace = shared("data/swim/FB-2009_samples_24_times_1hr_0.tsv.gz")
    scenario = set_up("mapreduce", files.cluster(100), trace, scale="1/6").scenario
    jobs = scenario.jobs
    assert (sum(j.input_chunks for j in jobs), sum(j.reduces for j in jobs)) == (72_241, 2_725)

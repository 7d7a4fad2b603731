import json

import pytest

import simsched
from support import faults, finishes, rows, shared, starts

WORKLOADS = [
    "example_workload_hpc_seed1_jobs250",
    "test_compo_sequence_ptaskcomp",
    "test_delays",
    "test_homo_ptasks",
    "test_ptasks",
    "test_walltime",
    "v4_paper_workload_seed1",
]
PARTS = {
    "wait": {"type": "delay", "delay": 3},
    "work": {"type": "ptask_homogeneous", "cpu": 4e9, "com": 0},
    "crash": {"type": "delay", "delay": 1, "ret": 1},
}


def run(files, profile, size=3, walltime=-1, **options):
    job = {"id": "j", "subtime": 0, "res": size, "profile": "p", "walltime": walltime}
    workload = files.json({"nb_res": 3, "jobs": [job], "profiles": {"p": profile, **PARTS}})
    return simsched.run_batch(files.cluster(3, "2Gf", bw="1GBps", lat="0"), workload, **options)


@pytest.mark.parametrize(
    ("profile", "seconds"),
    [
        ({"type": "DelayProfile", "delay": 7}, 7),
        ({"type": "delay", "delay": 0}, 0),
        ({"type": "parallel", "cpu": [2e9, 8e9, 0]}, 4),
        ({"type": "ParallelTaskProfile", "com": [0, 1e9, 2e9, 0, 0, 0, 0, 0, 0]}, 3),
        ({"type": "parallel_homogeneous", "cpu": 2e9, "com": 3e9}, 6),
        ({"type": "parallel_homogeneous", "cpu": 0, "com": 0}, 0),
        ({"type": "parallel_homogeneous_total", "cpu": 6e9, "com": 3e9}, 2),
        (
            {
                "type": "ParallelTaskHomogeneousProfile",
                "generation_strategy": "DefinedAmountsSpreadUniformly",
                "com": 3e9,
            },
            1,
        ),
        ({"type": "composed", "seq": ["wait", "work"], "repeat": 3}, 15),
    ],
)
def test_each_profile_takes_its_time(files, profile, seconds):
    assert finishes(run(files, profile)) == pytest.approx([seconds])


def test_a_sequence_is_killed_at_its_walltime_and_ends_at_a_failure(files):
    sequence = {"type": "composed", "seq": ["work", "crash", "wait"], "repeat": 2}
    killed, failed = run(files, sequence, walltime=1.5), run(files, sequence)
    assert (finishes(killed), killed.metrics["killed_jobs"]) == ([1.5], 1)
    assert (finishes(failed), failed.jobs["final_state"][0]) == ([3], "COMPLETED_FAILED")


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_nothing_is_booked_behind_a_job_with_no_limit(files, policy):
    jobs = [{"id": n, "subtime": 0, "res": 1, "profile": "wait"} for n in range(3)]
    workload = files.json({"jobs": jobs, "profiles": PARTS})
    assert starts(simsched.run_batch(files.cluster(1), workload, policy=policy)) == [0, 3, 6]


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"type": "smpi", "trace": "x"}, "job j: profile 'p' has the type 'smpi'"),
        ({"type": "composed", "seq": ["p"]}, "contains itself"),
        ({"type": "composed", "seq": ["wok"]}, "did you mean 'work'"),
        ({"type": "parallel", "cpu": [1]}, "needs 3 and 9"),
        ({"type": "delay", "delay": -1}, "profile 'p', at delay"),
    ],
)
def test_a_bad_profile_is_named(files, profile, message):
    with pytest.raises(simsched.InputError, match=message):
        run(files, profile)


@pytest.mark.parametrize("name", WORKLOADS)
def test_batsims_workloads_run_and_pass_the_check(tmp_path, name):
    workload = shared(f"data/batsim/{name}.json")
    result = simsched.run_batch(shared("data/platforms/batsim/cluster512.xml"), workload)
    assert result.metrics["jobs"] == len(json.loads(workload.read_text())["jobs"])
    assert faults(result, tmp_path) == []


@pytest.mark.parametrize("name", WORKLOADS[1:2] + WORKLOADS[3:5])
def test_a_job_alone_takes_the_time_that_batsim_expects(name):
    def one_at_a_time(view, events):
        return [] if view.running else [simsched.Start(job) for job in view.queue[:1]]

    workload = shared(f"data/batsim/{name}.json")
    platform = shared("data/platforms/batsim/cluster512.xml")
    profiles = json.loads(workload.read_text())["profiles"]
    for job in rows(simsched.run_batch(platform, workload, policy=one_at_a_time).jobs):
        expected = min(profiles[job["profile"]]["expected_execution_time"], job["requested_time"])
        assert job["execution_time"] == pytest.approx(expected, abs=1e-6), job["job_id"]

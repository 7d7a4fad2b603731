"""Small runs whose energy can be worked out by hand."""

import pytest
from pytest import approx

import simsched
from support import assert_refused, cli, faults

WATTS = {"wattage_per_state": "100:120:200", "wattage_off": "5"}


def host(**attributes):
    return {"props": WATTS, **attributes}


def test_jobs_share_a_hosts_power_by_the_cores_that_they_hold(files):
    platform = files.hosts(host(core=4), host(core=4))
    result = files.batch(platform, [(0, 10, 3, 10), (0, 30, 1, 30)])
    assert result.jobs["consumed_energy"].tolist() == [1500, 500 + 20 * 140]
    assert result.hosts["energy"].tolist() == [4800, 3000]
    assert result.power["time"].tolist() == [0, 10, 30]
    assert result.power["watts"].tolist() == [300, 240, 240]
    assert (result.metrics["peak_power"], result.metrics["energy_idle"]) == (300, 3000)


def test_a_core_that_has_done_its_share_adds_no_load(files):
    platform = files.hosts(host(), host(speed="4Gf"))
    result = files.batch(platform, [(0, 40, 2, 40)], reference_speed="1Gf")
    assert result.hosts["energy"].tolist() == [8000, 10 * 200 + 30 * 100]
    assert result.metrics["energy_idle"] == 0


def test_a_straggler_is_fully_loaded_for_longer(files):
    result = files.batch(files.hosts(host()), [(0, 10, 1, 99)], stragglers="1:3")
    assert result.metrics["energy"] == 30 * 200


def test_a_penalty_keeps_every_core_busy_for_longer(files):
    platform = files.cluster(4, **WATTS)
    result = files.batch(platform, [(0, 10, 4, 99)], penalty="linear:1", levels="1,2,4")
    assert result.metrics["energy"] == result.metrics["makespan"] * 4 * 200


def test_a_speed_profile_scales_the_load_and_a_stopped_host_idles(files):
    profile = files.profile("0 1\n10 0.5\n20 0\n30 1\n")
    platform = files.hosts(host(speed_file=profile), host(speed="250Mf"))
    result = files.batch(platform, [(0, 80, 2, 99)], reference_speed="250Mf")
    assert result.hosts["energy"][0] == approx(10 * 200 + 10 * 160 + 10 * 100 + 5 * 200 + 45 * 100)


@pytest.mark.parametrize("kind", ["batch", "tasks", "mapreduce"])
def test_under_a_random_profile_the_energy_follows_from_the_flops(files, kind):
    profile = files.profile("STOCHASTIC LOOP\nUNIF 1 3 UNIF 0.2 0.9\n")
    props = {"wattage_per_state": "100:200"}
    platform = files.hosts({"core": 2, "speed_file": profile, "props": props})
    if kind == "batch":
        result, gflop = files.batch(platform, [(0, 30, 1, 999), (5, 20, 2, 999), (6, 7, 1, 99)]), 77
    elif kind == "tasks":
        result, gflop = files.tasks(platform, [30, 11, 25]), 66
    else:
        job = "input_chunks 5 reduces 0 map_slots 3 dfs_replicas 1"
        result, gflop = files.mapreduce(platform, job, map_flops="10Gf"), 50
    assert result.metrics["energy"] == approx(100 * result.metrics["makespan"] + gflop * 50, 1e-6)


def test_a_lost_run_is_billed_to_its_job_and_a_failed_host_draws_wattage_off(files):
    platform = files.hosts(host(state_file=files.profile("4 0\n10 1\n")))
    result = files.batch(platform, [(0, 20, 1, 20)])
    assert result.jobs["consumed_energy"].tolist() == [24 * 200]
    assert result.metrics["energy_idle"] == 6 * 5
    assert result.power["down"].tolist() == [0, 1, 0, 0]


def test_a_run_that_a_failure_kills_is_billed_once(files):
    platform = files.hosts(host(state_file=files.profile("4 0\n10 1\n")))
    result = files.batch(platform, [(0, 20, 1, 20)], on_failure="kill")
    assert result.jobs["consumed_energy"].tolist() == [4 * 200]


def test_delays_add_no_load_and_a_killed_parallel_task_counts_what_it_did(files):
    profiles = {
        "wait": {"type": "delay", "delay": 10},
        "work": {"type": "parallel_homogeneous", "cpu": 50e9, "com": 0},
        "both": {"type": "composed", "seq": ["wait", "work"]},
    }
    job = {"id": 1, "subtime": 0, "res": 1, "walltime": 30, "profile": "both"}
    workload = files.json({"nb_res": 1, "jobs": [job], "profiles": profiles})
    result = simsched.run_batch(files.hosts(host(core=4)), workload)
    assert result.metrics["energy_work"] == approx(10 * 100 + 20 * 140)


def test_a_backup_and_its_cancelled_rival_are_both_billed(files):
    platform = files.cluster(4, **WATTS)
    result = files.tasks(platform, [10] * 4, stragglers="0.25:20", speculation="spark")
    tasks = result.tasks
    assert "cancelled" in tasks["state"]
    assert tasks["consumed_energy"] == approx(200 * (tasks["finish"] - tasks["start"]))


def test_mapreduce_has_load_only_while_it_computes_and_never_more_than_the_cores(files):
    platform = files.hosts(host())
    job = "input_chunks 2 reduces 1 map_slots 2 dfs_replicas 1"
    costs = {"map_flops": "10Gf", "reduce_flops": "5Gf", "map_output_bytes": "1MB"}
    result = files.mapreduce(platform, job, **costs)
    assert result.metrics["energy"] == approx(100 * result.metrics["makespan"] + 25 * 100)
    assert faults(result, files.folder) == []


def test_pstate_slows_jobs_and_changes_the_wattage(files):
    platform = files.cluster(1, speed="2Gf,1Gf", wattage_per_state="100:200, 80:120")
    result = files.batch(platform, [(0, 10, 1, 99), (0, 10, 1, 15)], pstate=1)
    assert result.jobs["execution_time"].tolist() == [20, 15]
    assert (result.metrics["killed_jobs"], result.metrics["energy"]) == (1, 35 * 120)
    assert files.tasks(platform, [10], pstate=1).metrics["makespan"] == 10


@pytest.mark.parametrize(("cores", "watts"), [(1, 200), (4, 125)])
def test_the_middle_of_an_old_triple_is_the_power_of_one_busy_core(files, cores, watts):
    platform = files.cluster(1, cores=cores, watt_per_state="100:125:200")
    assert files.tasks(platform, [10]).metrics["energy"] == approx(10 * watts)


def test_without_wattages_energy_is_undefined(files):
    plain = files.batch(2, [(0, 10, 1, 10)])
    assert plain.metrics["energy"] is None and "power" not in plain.tables
    assert plain.jobs["consumed_energy"].tolist() == [-1]
    assert files.batch(2, [(0, 10, 1, 10)], watts="50:90W").metrics["energy"] == 1400


def test_least_energy_prefers_the_host_where_a_task_adds_least(files):
    frugal = {"core": 2, "props": {"wattage_per_state": "150:190"}}
    platform = files.hosts(host(core=2), frugal)
    result = files.tasks(platform, [10] * 3, score="least-energy")
    assert result.tasks["host"].tolist() == ["h1", "h1", "h0"]
    batch = files.batch(platform, [(0, 10, 3, 10)], score="least-energy")
    assert batch.jobs["allocated_resources"].tolist() == ["0 2-3"]
    with pytest.raises(simsched.InputError, match="no worker has a wattage"):
        files.tasks(2, [10], score="least-energy")


def test_the_energy_that_a_score_sees_is_what_the_task_then_adds(files):
    def score(hosts, task):
        simsched.log(added=hosts.added_energy[0], watts=hosts.watts[0])
        return hosts.index

    result = files.tasks(files.hosts(host(core=4)), [10, 10], score=score)
    assert result.log["watts"].tolist() == [100, 140]
    assert result.log["added"].tolist() == [400, 200]
    assert result.metrics["energy"] == 10 * 100 + 400 + 200


@pytest.mark.parametrize(
    ("properties", "options", "words"),
    [
        ({"wattage_per_state": "100:200"}, [], "lists 1 pstate, but the speed lists 4"),
        ({"wattage_per_state": "100, 1:1, 1:1, 1:1"}, [], "expected IDLE:FULL"),
        ({"sleep_pstates": "1:2:4"}, [], "pstate 4 does not exist"),
        ({"sleep_pstates": "1:2"}, [], "SLEEP:SHUTDOWN:BOOT"),
        ({"sleep_pstates": "1:2:3"}, ["--pstate=2"], "cannot compute in pstate 2"),
        ({}, ["--pstate=7"], "has no pstate 7"),
    ],
)
def test_bad_pstates_are_refused_with_the_host_and_the_line(files, properties, options, words):
    platform = files.cluster(2, speed="1Gf,1f,1f,1f", **properties)
    assert_refused(cli("tasks", platform, "bag:tasks=2", *options), "line 4", "'n0'", words)


def test_check_finds_accounts_that_do_not_add_up(files):
    result = files.batch(files.hosts(host(), host()), [(0, 10, 1, 10)])
    assert faults(result, files.folder) == []
    result.hosts["energy"][1] += 1
    result.power["watts"][0] += 1
    result.jobs["consumed_energy"][0] += 1
    result.summary["metrics"]["energy_sleep"] += 1
    assert len(faults(result, files.folder)) == 4

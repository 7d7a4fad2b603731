"""huge-transfer: time in which nothing can change costs nothing, and changes no schedule.

The long runs here would take days if every heartbeat or failure were simulated.
"""

import numpy as np
import pytest

import simsched
from simsched.rules.speculation.hadoop import Hadoop
from simsched.rules.speculation.hadoop2 import Hadoop2
from simsched.rules.speculation.late import Late
from simsched.rules.speculation.mrsg import Mrsg
from simsched.rules.speculation.spark import Spark
from support import cli, faults, notes

MASTER = {"id": "master_host"}
RULES = ["none", "hadoop", "hadoop2", "late", "spark", "mrsg"]
CLASSES = [Hadoop, Hadoop2, Late, Spark, Mrsg]
EVERY_12_SECONDS = "1 0\n2 1\nPERIODICITY 12\n"


def asked_at_every_heartbeat(rule):
    class Restless(rule):
        def quiet_for(self, view, paces):
            return 0

    return Restless()


def assert_same_attempts(quick, every):
    for column in ("task_id", "attempt", "host", "state"):
        assert quick.tasks[column].tolist() == every.tasks[column].tolist()
    for column in ("assigned", "finish"):
        assert quick.tasks[column] == pytest.approx(every.tasks[column], abs=0.01)


@pytest.mark.parametrize("rule", RULES)
def test_a_huge_shuffle(files, rule):
    job = "input_chunks 2 reduces 1 map_flops 1Gf reduce_flops 1Gf map_output_bytes 1e18"
    result = files.mapreduce(files.cluster(2, lat="10us"), job, speculation=rule)
    assert 1e18 / 125e6 < result.metrics["makespan"] < 3e18 / 125e6
    assert faults(result, files.folder) == []


@pytest.mark.parametrize("heartbeat", [3, 0])
def test_a_huge_chunk_in_a_list_of_jobs(files, heartbeat):
    jobs = [{"submit": 0, "maps": 2, "reduces": 0, "map_flops": "9Gf", "chunk_size": "1e17B"}]
    options = {"chunk_placement": lambda *_: [0], "map_slots": 1, "speculation": "none"}
    result = simsched.run_mapreduce(
        files.hosts({}, {}), jobs, heartbeat=heartbeat, cfg="network/model:raw", **options
    )
    assert result.metrics["makespan"] == pytest.approx(1e8 + 9 + heartbeat / 2, abs=0.01)


@pytest.mark.parametrize("cores", [1, 4])
@pytest.mark.parametrize("rule", RULES[1:])
def test_a_huge_input_under_speculation(files, rule, cores):
    platform, tasks = files.hosts({"core": cores}, MASTER), [1, {"flops": 1, "input_bytes": 1e18}]
    makespan = files.tasks(platform, tasks, speculation=rule).metrics["makespan"]
    assert makespan == pytest.approx(files.tasks(platform, tasks).metrics["makespan"], abs=0.01)
    assert makespan == pytest.approx(1.08e9, rel=0.01)


def test_a_long_makespan_is_not_shown_as_a_date(files):
    done = cli("tasks", files.hosts({}, MASTER), "bag:tasks=1,input_bytes=1e18")
    assert "12528 d" in done.stdout


@pytest.mark.parametrize("rule", CLASSES)
def test_tasks_get_the_same_backups_over_gaps(files, rule):
    slowing = {"speed_file": files.profile("0 1\n700 0.1\n")}
    platform = files.hosts(MASTER, "1Gf", "1Gf", slowing, "0.4Gf", {"core": 2})
    fetching = {"flops": "200Gf", "input_bytes": "400GB"}
    tasks = [900, 1000, fetching, 1100, 800, 950, {"flops": "5Gf", "release": 1234.5}]
    quick, every = (
        files.tasks(platform, tasks, speculation=each, score="round-robin")
        for each in (rule(), asked_at_every_heartbeat(rule))
    )
    assert every.tasks["backup"].any()
    assert_same_attempts(quick, every)
    assert quick.stragglers["time"].tolist() == every.stragglers["time"].tolist()


@pytest.mark.parametrize("as_a_list", [False, True])
@pytest.mark.parametrize("rule", [Hadoop, Late])
def test_progress_in_a_shuffle_ends_a_gap(files, rule, as_a_list):
    job = {"input_chunks": 4, "reduces": 2, "map_flops": 1e9, "map_output_bytes": "1200GB,4TB"}
    text = " ".join(f"{key} {value}" for key, value in job.items())
    workload = [job | {"submit": 0}] if as_a_list else files.write("job.conf", text)
    platform = files.hosts(MASTER, {}, {}, {}, {}, latency="10us")
    gap = {"gap": 0.05} if rule is Hadoop else {}

    def run(speculation):
        vars(speculation).update(gap)
        return simsched.run_mapreduce(platform, workload, speculation=speculation, slow_start=1)

    quick, every = run(rule()), run(asked_at_every_heartbeat(rule))
    assert every.tasks["backup"].any()
    assert_same_attempts(quick, every)


def with_a_failing_host(files, profile=EVERY_12_SECONDS):
    return files.hosts({}, {"state_file": files.profile(profile)})


@pytest.mark.parametrize("rule", ["none", "late"])
def test_a_host_that_keeps_failing_beside_a_long_task(files, rule):
    result = files.tasks(with_a_failing_host(files), [1.2e9], speculation=rule)
    assert (result.metrics["makespan"], result.metrics["host_failures"]) == (1.2e9, 1e8)
    assert result.outages["times"].sum() == 1e8
    assert "There were 100,000,000 outages" in notes(result)
    assert faults(result, files.folder) == []


@pytest.mark.parametrize("rule", ["none", "hadoop"])
def test_and_beside_a_long_map(files, rule):
    job = "input_chunks 1 reduces 0 map_flops 1.2e18"
    metrics = files.mapreduce(with_a_failing_host(files), job, speculation=rule).metrics
    assert (metrics["makespan"], metrics["host_failures"]) == (1.2e9, 1e8)


def test_and_beside_a_long_job_that_another_waits_for(files):
    result = files.batch(with_a_failing_host(files), [(0, 1.2e9, 1, 2e9), (0, 0.5, 2, 1)])
    assert (result.metrics["makespan"], result.metrics["host_failures"]) == (1.2e9 + 0.5, 1e8)


@pytest.mark.parametrize(("release", "start"), [(120_000.25, 120_000.25), (120_001.5, 120_002)])
def test_the_host_is_in_its_right_state_when_work_comes(files, release, start):
    tasks = [120_010, {"flops": "0.5Gf", "release": release}]
    result = files.tasks(with_a_failing_host(files), tasks, dispatch="pull", watts="100:200")
    assert (result.tasks["host"][1], result.tasks["start"][1]) == ("h1", start)
    assert list(result.outages) == ["host", "down", "up"]
    assert result.outages["down"].tolist() == list(range(1, 120_010, 12))
    assert result.hosts["energy"][1] == pytest.approx(100 * (120_010 - 10_001) + 50)
    assert faults(result, files.folder) == []


def test_outages_that_are_passed_over_merge_with_random_ones(files):
    class NeverSatisfied:
        """While a task is turned down, every failure is simulated."""

        def score(self, hosts, task):
            return np.where(task.id == "b" and hosts.now < 9000, np.inf, hosts.index)

    failing = {"state_file": files.profile("0 0\n3 1\n7 0\n8 1\n15 0\nPERIODICITY 17.5\n")}
    platform = files.hosts(MASTER, {}, failing)
    late = {"flops": 1, "release": 9000}
    quick = files.tasks(platform, [1, late], failures="3000:400", seed=1)
    every = files.tasks(
        platform, [1, 1e-9, late], failures="3000:400", seed=1, score=NeverSatisfied()
    )
    assert len(quick.outages["down"]) > 500
    for column in ("down", "up"):
        assert quick.outages[column] == pytest.approx(every.outages[column], nan_ok=True)

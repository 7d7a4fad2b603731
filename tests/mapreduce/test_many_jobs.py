"""Worked cases of lists of jobs: heartbeats, slots, schedulers and pools."""

import numpy as np
import pytest

import simsched
from simsched.rules.speculation.hadoop2 import Hadoop2
from support import cli, faults, notes, rows

AT_ONCE = {"heartbeat": 0, "assign": "all", "replicas": 99}


def job(maps, seconds=10, submit=0, reduces=0, **more):
    costs = {"map_flops": seconds * 1e9, "reduce_flops": 1e9, "map_output_bytes": 0}
    return {"submit": submit, "input_chunks": maps, "reduces": reduces, **costs, **more}


def run(files, workers, jobs, **options):
    slots = {} if "slots" in options else {"map_slots": 2, "reduce_slots": 2}
    platform = files.cluster(workers, cores=16, lat="0s")
    return simsched.run_mapreduce(platform, jobs, **slots | options)


def assigned(result, phase="map"):
    return result.tasks["assigned"][result.tasks["phase"] == phase].round(3).tolist()


def running_at(result, time):
    tasks = result.tasks
    busy = tasks["job_id"][(tasks["start"] <= time) & (time < tasks["finish"])].tolist()
    return [busy.count(name) for name in result.jobs["job_id"]]


def test_workers_take_even_turns_however_long_they_were_idle(files):
    result = run(files, 4, [job(3), job(2, submit=3_000_001)], heartbeat=4, replicas=4)
    assert assigned(result) == [0, 1, 2, 3_000_001, 3_000_002]
    assert result.tasks["host"].tolist() == ["n0", "n1", "n2", "n1", "n2"]
    assert result.metrics["mean_response_time"] == pytest.approx(11.5)


def test_a_heartbeat_in_the_instant_that_a_map_ends_finds_its_slot_in_use(files):
    assert assigned(run(files, 1, [job(2, seconds=6)], map_slots=1)) == [0, 9]


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({}, [0, 3, 6, 12]),
        ({"assign": 2}, [0, 0, 3, 12]),
        ({"assign": "all"}, [0, 0, 0, 12]),
        ({"heartbeat": 0}, [0, 0, 0, 10]),
    ],
)
def test_how_many_maps_a_heartbeat_brings(files, options, times):
    assert assigned(run(files, 1, [job(4)], map_slots=3, **options)) == times


@pytest.mark.parametrize(("share", "time"), [(0, 0), (0.1, 10), (0.5, 20), (1, 40)])
def test_slow_start(files, share, time):
    result = run(files, 1, [job(4, reduces=1)], map_slots=1, slow_start=share, **AT_ONCE)
    assert assigned(result, "reduce") == [time]


@pytest.mark.parametrize(("pause", "finish"), [(0, 11), (5, 16), (2, 13)])
def test_the_shuffles_pause(files, pause, finish):
    result = run(files, 1, [job(1, reduces=1)], shuffle_pause=pause, **AT_ONCE)
    assert result.jobs["finish"] == pytest.approx([finish])


def test_reduces_that_wait_for_maps_hold_at_most_half_the_shared_slots(files):
    result = run(files, 1, [job(1, reduces=5)], slots=5, slow_start=0, shuffle_pause=0, **AT_ONCE)
    assert assigned(result, "reduce") == [0, 0, 10, 10, 10]


@pytest.mark.parametrize(("scheduler", "finishes"), [("fifo", [20, 30]), ("fair", [30, 20])])
def test_a_small_job_overtakes_only_under_fair(files, scheduler, finishes):
    result = run(files, 1, [job(4), job(1, submit=1)], scheduler=scheduler, **AT_ONCE)
    assert result.jobs["finish"] == pytest.approx(finishes)


@pytest.mark.parametrize(
    ("pools", "running"),
    [
        ("[pools.a]", [3, 3, 6]),
        ("[pools.a]\norder = 'fifo'", [6, 0, 6]),
        ("[pools.a]\nweight = 2", [4, 4, 4]),
        ("[pools.b]\nmin_share = 10", [1, 1, 10]),
        ("[pools.a]\nmax_share = 2\n[pools.b]\nmax_share = 3", [1, 1, 3]),
        ("[pools.a]\nmin_share = 12\n[pools.b]\nmin_share = 6", [4, 4, 4]),
    ],
)
def test_pools_share_twelve_slots(files, pools, running):
    jobs = [job(20, pool=pool) for pool in "aab"]
    options = {"scheduler": "fair", "pools": files.write("pools.toml", pools), **AT_ONCE}
    assert running_at(run(files, 1, jobs, map_slots=12, **options), 5) == running


def test_a_minimum_share_is_cut_to_the_demand(files):
    """With 1 of 2 maps running, a is nearer its due than b is with 1 of 4, so b gets the third."""
    pools = files.write("pools.toml", "[pools.a]\nmin_share = 9\n[pools.b]\nmin_share = 4")
    jobs = [job(2, pool="a"), job(9, pool="b")]
    result = run(files, 1, jobs, map_slots=3, scheduler="fair", pools=pools, **AT_ONCE)
    assert running_at(result, 5) == [1, 2]


def test_a_users_scheduler_sees_the_time_and_the_jobs_and_can_decline(files):
    def smallest_first_after_5_seconds(jobs, offer):
        return sorted(jobs, key=lambda job: job.waiting) if offer.now >= 5 else []

    jobs = [job(3), job(1)]
    result = run(files, 1, jobs, map_slots=1, scheduler=smallest_first_after_5_seconds)
    assert result.jobs["start"].tolist() == [18, 6]
    with pytest.raises(simsched.PolicyError, match="expected some of the jobs"):
        run(files, 1, jobs, scheduler=lambda jobs, offer: [job.id for job in jobs])


def test_a_job_that_can_never_finish_is_named(files):
    with pytest.raises(simsched.SimulationError, match="job '2' can make no more progress"):
        run(files, 2, [job(1), job(1)], scheduler=lambda jobs, _: [j for j in jobs if j.id == "1"])
    platform = files.hosts("1Gf", {"state_file": files.profile("20 0\n")})
    with pytest.raises(simsched.SimulationError, match=r"job '2' can never finish: .* h1, down"):
        jobs, only_h1 = [job(1), job(1, submit=30)], lambda *_: [1]
        simsched.run_mapreduce(platform, jobs, chunk_placement=only_h1)


def test_a_reduce_gives_way_when_a_lost_map_has_no_other_slot(files):
    platform = files.hosts("1Gf", {"state_file": files.profile("10.5 0\n")})
    jobs = [job(2, reduces=2, map_output_bytes="2GB")]
    result = simsched.run_mapreduce(platform, jobs, slots=1, **AT_ONCE)
    states = [(r["task_id"], r["state"]) for r in rows(result.tasks) if r["state"] != "done"]
    assert states == [("map-1", "failed"), ("reduce-0", "killed"), ("reduce-1", "failed")]
    assert faults(result, files.folder) == []


def test_hadoop2s_worked_example(files):
    """At 100 s, maps have taken 40 s. B would gain 80 s from a backup, A 40 s and C nothing."""

    class Task:
        has_backup = False

        def __init__(self, start, seconds):
            self.start, self.seconds = start, seconds

        running_time = property(lambda self: View.now - self.start)
        progress = property(lambda self: self.running_time / self.seconds)

    class View:
        job, phase, size, waiting, durations = "j", "map", 5, 0, np.array([30.0, 50.0])
        running = a, b, c = Task(20, 160), Task(70, 150), Task(10, 100)

    rule, View.now = Hadoop2(), 100
    assert rule.slow(View) == [View.b]
    View.b.has_backup, View.now, View.running = True, 114, View.running[:2]
    assert rule.slow(View) == []
    View.now = 115
    assert rule.slow(View) == [View.a]


def test_hadoop2_pauses_each_job_on_its_own(files):
    jobs = [job(3, map_flops="4.5Gf,90Gf,80Gf"), job(2, submit=2, map_flops="4.5Gf,90Gf")]
    result = run(files, 2, jobs, map_slots=8, speculation="hadoop2", **AT_ONCE)
    backups = [
        (r["job_id"], r["task_id"], r["assigned"]) for r in rows(result.tasks) if r["backup"]
    ]
    assert backups == [("1", "map-1", 5), ("1", "map-2", 20), ("2", "map-1", 7)]


@pytest.mark.parametrize("rule", ["hadoop", "hadoop2", "late", "spark", "mrsg"])
@pytest.mark.parametrize("heartbeat", [0, 3])
def test_every_rule_rescues_a_job_from_a_slow_host(files, rule, heartbeat):
    platform = files.hosts("1Gf", "1Gf", "1Gf", "1Gf", "0.002Gf")
    jobs = [job(5, seconds=30), job(5, seconds=30, submit=6000)]
    options = {"speculation": rule, "heartbeat": heartbeat, "map_slots": 1, "replicas": 5}
    result = simsched.run_mapreduce(platform, jobs, **options)
    assert (result.jobs["finish"] - result.jobs["submit"]).max() < 110
    assert result.stragglers["host"].tolist() == ["h4"]


def test_dates_are_a_clock_like_any_other(files):
    dated = [job(2, submit=f"2024-05-01T10:00:{second:02}") for second in (0, 7)]
    by_date, by_seconds = (run(files, 2, jobs) for jobs in (dated, [job(2), job(2, submit=7)]))
    for metric in ("makespan", "mean_response_time"):
        assert by_date.metrics[metric] == pytest.approx(by_seconds.metrics[metric], abs=1e-4)


def test_job_sizes_measures_some_jobs_and_runs_all(files):
    result = run(files, 1, [job(4), job(1)], job_sizes="1-3", **AT_ONCE)
    assert (result.metrics["jobs"], result.metrics["mean_response_time"]) == (1, 30)
    assert len(result.jobs["job_id"]) == 2


def test_a_study_ranks_lists_by_response_time_and_a_job_file_by_makespan(files):
    keys = {"kind": "mapreduce", "platform": files.cluster(2), "seeds": 1}
    keys["vary"] = {"scheduler": ["fifo", "fair"]}
    of_a_list = simsched.compare(keys, workload=[job(12), job(1, submit=1)])
    assert of_a_list.options["metric"] == "mean_response_time"
    assert of_a_list.ranking["scheduler"].tolist() == ["fair", "fifo"]
    one = files.write("job.conf", "input_chunks 1 map_flops 1Gf")
    assert simsched.compare(keys, workload=one).options["metric"] == "makespan"


def test_explain_tells_of_a_job_and_of_its_tasks(files):
    run(files, 1, [job(4, id="big"), job(1, submit=1, id="small")], **AT_ONCE).save(
        out := files.folder / "out"
    )
    story = cli("explain", out, "small").stdout
    assert "It waited 19 s for its first map slot" in story and "2 slots went to job big" in story
    assert "went to n0 at 20 s" in cli("explain", out, "small/map-0").stdout
    assert "as in big/map-0" in cli("explain", out, "map-0").stderr


def test_check_finds_a_pool_over_its_maximum_and_an_early_start(files):
    pools = files.write("pools.toml", "[pools.a]\nmax_share = 2")
    result = run(files, 2, [job(4, pool="a")], scheduler="fair", pools=pools, **AT_ONCE)
    assert faults(result, files.folder) == [] and "pool" not in notes(result)
    result.pools["max_share"][0], result.jobs["submit"][0] = 1, 5
    found = " ".join(faults(result, files.folder))
    assert "makes 2 in pool a, capped at 1" in found
    assert "map-0 of job 1 (attempt 1) is assigned before its job is submitted" in found


def test_a_map_whose_chunk_is_on_a_host_that_is_down_waits_without_a_slot(files):
    platform = files.hosts("1Gf", {"state_file": files.profile("1 0\n5000 1\n")})
    places = iter([[1], [1], [0]])
    jobs = [job(2, chunk_size="2GB"), job(1, submit=5)]
    options = {"chunk_placement": lambda *_: next(places), "map_slots": 1, "heartbeat": 0}
    result = simsched.run_mapreduce(platform, jobs, **options)
    assert result.jobs["finish"][1] == pytest.approx(15) and result.jobs["finish"][0] > 5000
    assert result.metrics["stragglers_detected"] == 0 and faults(result, files.folder) == []

"""mapreduce-slots, and the part of note-only-others that is about MapReduce."""

from collections import Counter

import pytest

import simsched
from support import faults, notes

JOB = "input_chunks 64 reduces 0 map_flops 100Gf"
AT_ONCE = {"heartbeat": 0, "assign": "all", "speculation": "none"}


def at_the_start(result):
    return Counter(result.tasks["host"][result.tasks["assigned"] < 1].tolist())


@pytest.mark.parametrize(("cores", "makespan", "slots"), [(16, 247, 16), (2, 1633, 2)])
def test_a_worker_has_a_slot_for_each_core(files, cores, makespan, slots):
    result = files.mapreduce(files.cluster(2, cores=cores, lat="10us"), JOB)
    assert result.metrics["makespan"] == pytest.approx(makespan, abs=1)
    assert result.options["map_slots"] == result.options["reduce_slots"] == slots
    assert ("one for each core" in notes(result)) == (cores > 2)


@pytest.mark.parametrize("as_a_list", [False, True])
def test_unequal_workers_have_their_own_slots(files, as_a_list):
    platform = files.hosts({"core": 1}, {"core": 3}, {"core": 8})
    jobs = [{"submit": 0, "maps": 20, "reduces": 0, "map_flops": "100Gf"}] * 2
    workload = jobs if as_a_list else files.write("job.conf", JOB)
    result = simsched.run_mapreduce(platform, workload, **AT_ONCE)
    assert at_the_start(result) == {"h0": 2, "h1": 3, "h2": 8}
    assert faults(result, files.folder) == []
    result.report(files.folder / "report.html")
    assert ("Shares of the map slots" in (files.folder / "report.html").read_text()) == as_a_list


@pytest.mark.parametrize(("key", "options"), [(" map_slots 3", {}), ("", {"map_slots": 3})])
def test_slots_that_are_stated_hold(files, key, options):
    result = files.mapreduce(files.hosts({}, {"core": 8}), JOB + key, **options, **AT_ONCE)
    assert at_the_start(result) == {"h0": 3, "h1": 3}


@pytest.mark.parametrize(
    ("scheduler", "used", "mean"), [(None, "fair", 231.25), ("fifo", "fifo", 414.75)]
)
def test_pools_imply_the_fair_scheduler(files, scheduler, used, mean):
    rows = "id,submit,pool,input_chunks,reduces,map_flops\nbig,0,a,40,0,20Gf\nq,1,b,1,0,20Gf\n"
    pools = files.write("pools.toml", "[pools.a]\n[pools.b]\nmin_share = 1\n")
    result = simsched.run_mapreduce(
        files.cluster(2, lat="10us"), files.write("j.csv", rows), pools=pools, scheduler=scheduler
    )
    assert result.metrics["mean_response_time"] == pytest.approx(mean, abs=0.01)
    assert result.options["scheduler"] == used
    assert ("--pools has no effect" in notes(result)) == (used == "fifo")


def test_a_chunk_size_that_looks_like_bytes_is_refused(files):
    with pytest.raises(simsched.InputError, match="line 1: chunk_size: 67108864 would be MiB"):
        files.mapreduce(2, f"{JOB} chunk_size 67108864")


def test_a_note_gives_the_rates_that_a_swim_trace_is_taken_to_have(files):
    trace = files.write("swim.tsv", "job0\t0\t0\t1000000\t0\t0\n")
    assert "taken to get through 4MBps" in notes(simsched.run_mapreduce(files.cluster(2), trace))
    given = simsched.run_mapreduce(files.cluster(2), trace, map_rate=1e6, reduce_rate=1e6)
    assert "SWIM" not in notes(given)

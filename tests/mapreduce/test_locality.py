"""Racks, the placement of chunks, and delay scheduling."""

import random

import numpy as np
import pytest

import simsched
from simsched.core.mapreduce.arrivals import place_chunks
from simsched.core.mapreduce.job import LOCAL, RACK, REMOTE, LocalityDelay
from simsched.rules.mapreduce.placement import Hdfs
from support import ROOT, cli, rows


def racks(files, hosts, count, uplink="1GBps"):
    shape = ("tree", f"--hosts={hosts}", f"--fanout={count}", f"--uplink={uplink}", "--latency=0")
    return files.numbered(".xml", cli("platform", "make", *shape, "--bandwidth=1GBps").stdout)


def maps(count, submit=0):
    return {"submit": submit, "input_chunks": count, "reduces": 0, "map_flops": "100Gf"}


def test_a_rack_is_the_smallest_block_of_several_hosts(files):
    for platform, expected in (
        (ROOT / "platforms/tree.xml", [n // 8 for n in range(64)]),
        (files.cluster(3, cores=4), [0, 0, 0]),
        (files.cluster(1), [0]),
    ):
        assert simsched.run_mapreduce(platform, [maps(1)]).racks["rack"].tolist() == expected


@pytest.mark.parametrize("replicas", [1, 2, 3, 5, 12, 20])
def test_hdfs_puts_one_copy_in_one_rack_and_two_in_another(replicas):
    random.seed(0)
    rack_of = [n // 4 for n in range(12)]
    chunks = place_chunks(Hdfs().place, 600, replicas, rack_of)
    assert {len(holders) for holders in chunks} == {min(replicas, 12)}
    shapes = {
        tuple(sorted(np.bincount([rack_of[w] for w in each], minlength=3))) for each in chunks
    }
    assert replicas not in (2, 3) or shapes == {(0, 1, replicas - 1)}
    assert np.bincount(np.concatenate(chunks)) == pytest.approx(50 * min(replicas, 12), rel=0.4)


def test_a_map_is_local_rack_or_remote_and_only_a_remote_one_crosses_the_uplink(files):
    options = {"chunk_placement": lambda *_: [1], "map_slots": 1, "chunk_size": "100MB"}
    platform = racks(files, 4, 2, uplink="10MBps")
    result = simsched.run_mapreduce(platform, [maps(3)], cfg="network/model:CM02", **options)
    fetches = {r["locality"]: r["compute_start"] - r["start"] for r in rows(result.tasks)}
    assert fetches == pytest.approx({"local": 0, "rack": 0.1, "remote": 10}, rel=0.06)
    assert [result.jobs[f"{level}_maps"][0] for level in fetches] == [1, 1, 1]
    shares = [result.metrics[name] for name in ("local_share", "rack_share", "maps_remote")]
    assert shares == pytest.approx([1 / 3, 1 / 3, 2])


def test_a_worker_prefers_a_chunk_in_its_rack_and_fetches_from_there(files):
    holders = [[1, 2], [3]]
    options = {"chunk_placement": lambda chunk, *_: holders[chunk], "chunk_size": "100MB"}
    first = rows(simsched.run_mapreduce(racks(files, 4, 2, "1MBps"), [maps(2)], **options).tasks)[0]
    assert (first["host"], first["locality"]) == ("node-0", "rack")
    assert first["compute_start"] < 1


@pytest.mark.parametrize(
    ("last", "allowed"),
    [
        (LOCAL, [LOCAL, LOCAL, RACK, RACK, REMOTE]),
        (RACK, [RACK, RACK, RACK, REMOTE, REMOTE]),
        (REMOTE, [REMOTE] * 5),
    ],
)
def test_the_table_of_what_a_wait_allows(last, allowed):
    delay = LocalityDelay((5, 10))
    delay.launch(last)
    delay.skip(100)
    delay.skip(104)
    assert [delay.allowed(100 + waited) for waited in (0, 4, 5, 10, 15)] == allowed


def test_a_job_waits_for_its_host_and_then_for_its_rack(files):
    options = {
        "chunk_placement": lambda *_: [0],
        "map_slots": 1,
        "heartbeat": 0,
        "chunk_size": "1B",
    }
    result = simsched.run_mapreduce(racks(files, 4, 2), [maps(4)], delay="2.5:7.25", **options)
    launches = sorted((round(r["assigned"], 3), r["locality"]) for r in rows(result.tasks))
    assert launches == [(0, "local"), (2.5, "rack"), (9.75, "remote"), (9.75, "remote")]


def test_a_skipped_job_leaves_the_slot_to_the_next(files):
    places = iter([[1], [0]])
    options = {"chunk_placement": lambda *_: next(places), "delay": 5}
    result = simsched.run_mapreduce(files.cluster(2, lat="0s"), [maps(1), maps(1)], **options)
    assert result.jobs["start"].tolist() == [1.5, 0] and result.metrics["local_share"] == 1


@pytest.mark.parametrize("size", [1, 3, 10])
def test_the_share_of_local_maps_follows_the_formula_unless_jobs_delay(files, size):
    jobs = [maps(size, submit=200.7 * n) for n in range(1200 // size)]
    inputs, options = (
        (files.cluster(100), jobs),
        {"chunk_placement": "random", "speculation": "none"},
    )
    expected = np.mean(1 - 0.97 ** np.arange(1, size + 1))
    share = simsched.run_mapreduce(*inputs, **options).metrics["local_share"]
    assert share == pytest.approx(expected, abs=0.03)
    assert simsched.run_mapreduce(*inputs, delay=5, **options).metrics["local_share"] > 0.98


def test_users_rules_may_ask_for_the_racks_and_the_offer(files):
    def in_the_last_rack(chunk, workers, replicas, racks):
        return [racks.index(max(racks))]

    def only_in_the_rack(worker, phase, waiting, local, offer):
        simsched.log(job=offer.job.id, rack=offer.rack, level=offer.job.locality(worker))
        return offer.rack_local[0] if offer.rack_local and not local else None

    rules = {"chunk_placement": in_the_last_rack, "task_choice": only_in_the_rack}
    result = simsched.run_mapreduce(racks(files, 4, 2), [maps(1)], **rules)
    assert result.tasks["host"].tolist() == ["node-3"]
    seen = [(row["job"], row["rack"], row["level"]) for row in rows(result.log)]
    assert seen == [("1", 0, "remote"), ("1", 0, "remote"), ("1", 1, "local"), ("1", 1, "rack")]

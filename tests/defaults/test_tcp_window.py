"""tcp-window and simgrid-cm02-not-plain: what the network gives, and who knows of it."""

import pytest

import simsched
from support import notes

MASTER = {"id": "master_host"}
HUGE = {"flops": 0, "input_bytes": "100GB"}
NOTE = "SimGrid's TCP window"


@pytest.mark.parametrize(
    ("cfg", "makespan", "planned", "binds"),
    [
        (None, 2458.574, 2384.236, True),
        ("network/model:CM02", 2384.236, 2384.236, True),
        ("network/TCP-gamma:0", 108.898, 100.05, False),
        ("network/TCP-gamma:50000000", 206.836, 200.05, True),
        ("network/model:raw", 100.05, 100.05, False),
    ],
)
def test_plans_and_notes_follow_the_window(files, cfg, makespan, planned, binds):
    result = files.tasks(files.hosts(MASTER, {}, latency="50ms"), [HUGE], cfg=cfg, planner="heft")
    assert result.metrics["makespan"] == pytest.approx(makespan, abs=0.001)
    assert result.metrics["planned_makespan"] == pytest.approx(planned, abs=0.001)
    assert (NOTE in notes(result)) == binds
    assert "A planner does not see" not in notes(result)


@pytest.mark.parametrize(
    ("latency", "model", "seconds"),
    [("20ms", "raw", 10.02), ("10us", "raw", 10), ("20ms", "CM02", 119.23), ("10us", "CM02", 10.5)],
)
def test_only_the_raw_model_gives_the_plain_values(files, latency, model, seconds):
    platform = files.hosts(MASTER, {}, bandwidth="1.25GBps", latency=latency)
    task = {"flops": 0, "input_bytes": "12.5GB"}
    result = files.tasks(platform, [task], cfg=f"network/model:{model}")
    assert result.metrics["makespan"] == pytest.approx(seconds, abs=0.001)


def far_and_near(files, config=""):
    return files.xml(
        f"""{config}<zone id="z" routing="Full">
        <host id="master_host" speed="1Gf"/>
        <host id="far" speed="1Gf"/><host id="near" speed="1Gf"/>
        <link id="wide" bandwidth="1GBps" latency="50ms"/>
        <link id="thin" bandwidth="100MBps" latency="10us"/>
        <route src="master_host" dst="far"><link_ctn id="wide"/></route>
        <route src="master_host" dst="near"><link_ctn id="thin"/></route></zone>"""
    )


def test_a_score_counts_the_window_that_the_platform_sets(files):
    no_window = '<config><prop id="network/TCP-gamma" value="0"/></config>'
    for config, host in (("", "near"), (no_window, "far")):
        result = files.tasks(far_and_near(files, config), [HUGE], score="earliest-finish")
        assert (result.tasks["host"][0], notes(result)) == (host, "")


def test_a_transfer_that_fits_in_the_window_has_no_note(files):
    platform = files.hosts(MASTER, {}, latency="50ms")
    assert notes(files.tasks(platform, [{"flops": 0, "input_bytes": "1MB"}])) == ""


@pytest.mark.parametrize(("latency", "binds"), [("50ms", True), ("10us", False)])
def test_a_shuffle_has_the_note(files, latency, binds):
    job = "input_chunks 4 map_flops 1Gf reduce_flops 1Gf map_output_bytes 100MB"
    assert (NOTE in notes(files.mapreduce(files.cluster(2, lat=latency), job))) == binds


@pytest.mark.parametrize(("latency", "binds"), [("50ms", True), ("10us", False)])
def test_batch_jobs_that_communicate_have_the_note(files, latency, binds):
    result = simsched.run_batch(files.cluster(2, lat=latency), "parallel:jobs=1,widest=2")
    assert (NOTE in notes(result)) == binds

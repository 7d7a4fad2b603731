"""How long jobs take on SimGrid's hosts."""

import pytest

import simsched
from support import finishes, starts


@pytest.mark.parametrize(("size", "duration"), [(1, 50), (2, 100)])
def test_a_job_ends_with_its_slowest_host(files, size, duration):
    result = files.batch(files.hosts("2Gf", "1Gf"), [(0, 100, size, 200)], reference_speed="1Gf")
    assert finishes(result) == [duration]


@pytest.mark.parametrize("speed", ["1Gf", "23.492Gf", "3.333333333333333Gf"])
def test_a_job_is_killed_at_its_estimate_unless_it_ends_just_then(files, speed):
    result = files.batch(files.cluster(2, speed), [(7, 100, 1, 100), (7, 101, 1, 100)])
    assert finishes(result) == [107, 107]
    assert result.jobs["success"].tolist() == [1, 0]
    assert result.jobs["final_state"][1] == "COMPLETED_WALLTIME_REACHED"


def test_durations_follow_a_speed_profile(files):
    slowing = {"speed_file": files.profile("0 1\n50 0.5\n")}
    jobs = [(0, 100, 3, 1000), (0, 100, 3, 120), (0, 10, 1, 100)]
    result = files.batch(files.hosts("1Gf", slowing, slowing), jobs, policy="fcfs")
    assert finishes(result) == [150, 270, 280]
    assert result.jobs["success"].tolist() == [1, 0, 1]


def test_a_profile_can_pause_a_host_and_repeat(files):
    pausing = {"speed_file": files.profile("0 0\n10 1\nLOOPAFTER 10\n")}
    assert finishes(files.batch(files.hosts(pausing), [(0, 15, 1, 99)])) == pytest.approx([35])


def test_a_host_that_stops_for_good_ends_the_run(files):
    stopping = {"speed_file": files.profile("5 0\n")}
    with pytest.raises(simsched.SimulationError, match=r"never finish.*'h0'"):
        files.batch(files.hosts(stopping), [(0, 15, 1, 20)], overrun="continue")


def test_the_unit_is_a_core_or_a_host(files):
    platform, jobs = files.cluster(2, cores=4), [(0, 10, 2, 10)] * 4
    assert finishes(files.batch(platform, jobs)) == [10] * 4
    assert finishes(files.batch(platform, jobs, unit="host")) == [10, 20, 30, 40]


def test_rounding_does_not_add_up(files):
    result = files.batch(files.cluster(1, "3Gf"), [(0, 1, 1, 1)] * 3000, reference_speed="1Gf")
    assert finishes(result)[-1] == pytest.approx(1000, abs=1e-9)


def test_ends_within_a_microsecond_are_one_instant(files):
    jobs = [(0, 10, 1, 99), (0, 10.0000004, 1, 99), (1, 5, 2, 5), (2, 5, 1, 5)]
    assert starts(files.batch(2, jobs))[2:] == pytest.approx([10, 15], abs=1e-6)


def test_calendar_times_are_kept_and_profiles_start_with_the_first_job(files):
    slowing = {"speed_file": files.profile("10 0.5\n")}
    result = files.batch(files.hosts(slowing), [(1_700_000_000, 20, 1, 99)])
    assert finishes(result) == [1_700_000_030]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_orders_and_reports_cross_the_network(files, policy):
    platform = files.hosts({"id": "master_host"}, "1Gf", bandwidth="1MBps")
    jobs = [(0, 10, 1, 10), (0, 20, 1, 10), (0, 10, 1, 10)]
    plain = ["network/model:CM02", "network/crosstraffic:0"]
    result = files.batch(platform, jobs, policy=policy, dispatch_bytes="1MB", cfg=plain)
    assert starts(result) == pytest.approx([1, 13, 25])
    assert finishes(result) == pytest.approx([11, 23, 35])
    assert result.jobs["success"].tolist() == [1, 0, 1]

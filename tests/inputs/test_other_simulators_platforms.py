"""Platforms that were written for WRENCH, or for SimGrid 3."""

import pytest

import simsched
from simsched.platform.load import load_platform
from support import faults, finishes, notes

LINK = '<link id="l" bandwidth="1GBps" latency="1us"/>'
TASKS = [{"flops": "10Gf", "input_bytes": "1MB"}] * 3


def star(files, hub, *others, hub_speed="1Gf", routing="Full"):
    hosts = "".join(f'<host id="{name}" speed="1Gf"/>' for name in others)
    routes = "".join(f'<route src="{hub}" dst="{n}"><link_ctn id="l"/></route>' for n in others)
    inside = f'<host id="{hub}" speed="{hub_speed}"/>{hosts}{LINK}{routes}'
    return files.xml(f'<zone id="z" routing="{routing}">{inside}</zone>')


@pytest.mark.parametrize("hub", ["a", "master", "z"])
def test_the_master_sits_on_the_hub_of_a_star(files, hub):
    result = files.tasks(star(files, hub, "data", "worker1"), TASKS, score="round-robin")
    assert result.metrics["makespan"] == pytest.approx(10, abs=0.01)
    assert f"The inputs start on {hub!r}" in notes(result)
    assert faults(result, files.folder) == []


def test_the_master_sits_on_the_first_worker_if_that_has_routes(files):
    assert load_platform(star(files, "z", "a", "b", routing="Floyd")).master.name == "a"


def test_the_hub_may_be_a_host_that_runs_no_work(files):
    result = files.tasks(star(files, "z", "a", "b", "c", hub_speed="0f"), TASKS)
    assert sorted(result.tasks["host"]) == ["a", "b", "c"]
    assert result.metrics["makespan"] == pytest.approx(10, abs=0.01)


def test_the_hub_of_a_star_of_zones(files):
    zones = "".join(
        f'<zone id="of {name}" routing="Full"><host id="{name}" speed="1Gf"/></zone>'
        for name in "abz"
    )
    routes = "".join(
        f'<zoneRoute src="of z" dst="of {name}" gw_src="z" gw_dst="{name}">'
        '<link_ctn id="l"/></zoneRoute>'
        for name in "ab"
    )
    platform = files.xml(f'<zone id="all" routing="Full">{zones}{LINK}{routes}</zone>')
    result = files.tasks(platform, TASKS, score="round-robin")
    assert result.metrics["makespan"] == pytest.approx(10, abs=0.01)


def test_a_host_with_no_speed_and_no_role_runs_no_work(files):
    result = files.batch(files.hosts({"id": "files", "speed": "0Gf"}, {}), [(0, 100, 1, 100)] * 2)
    assert finishes(result) == [100, 200]
    assert "as if they had role=storage: files." in notes(result)


def test_a_host_that_is_said_to_work_needs_a_speed(files):
    platform = files.hosts({"speed": "0Gf", "props": {"role": "worker"}}, {})
    with pytest.raises(simsched.InputError, match=r"speed of 0.*role=storage"):
        files.batch(platform, [(0, 100, 1, 100)])


def configured(files, settings):
    props = "".join(f'<prop id="{name}" value="{value}"/>' for name, value in settings.items())
    zone = '<AS id="z" routing="Full"><host id="a" speed="1Gf"/></AS>'
    return files.xml(f'<config id="settings">{props}</config>{zone}')


@pytest.mark.parametrize("model", ["host/model", "workstation/model"])
def test_retired_settings_that_change_nothing_are_dropped(files, model):
    settings = {model: "compound", "network/model": "SMPI", "network/sender_gap": "0.0"}
    settings |= {"surf/nthreads": 1, "tracing": "yes", "maxmin/concurrency_limit": 100}
    result = files.tasks(configured(files, settings), [10])
    assert result.metrics["makespan"] == 10
    assert "the setting host/model:compound, the setting network/sender-gap" in notes(result)


def test_a_retired_setting_that_would_change_the_run_is_refused(files):
    with pytest.raises(simsched.InputError, match="removed the gap between a sender's messages"):
        files.tasks(configured(files, {"network/sender_gap": "1e-5"}), [10])

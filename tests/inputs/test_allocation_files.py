"""Hadoop's and Spark's allocation files as --pools."""

import math

import pytest

import simsched
from support import faults, notes, rows

AT_ONCE = {"slots": 1, "heartbeat": 0, "assign": "all", "replicas": 8, "speculation": "none"}


def run(files, body, pools, *, name="pools.xml", reduces=0, **options):
    """A job in each of these pools, with 16 maps of 10 s, on 8 slots."""
    path = files.write(name, f'<?xml version="1.0"?>\n<allocations>\n{body}\n</allocations>')
    job = {"submit": 0, "maps": 16, "reduces": reduces, "map_flops": "10Gf"}
    jobs = [job | {"pool": pool} for pool in pools]
    return simsched.run_mapreduce(files.cluster(8), jobs, pools=path, **AT_ONCE | options)


def ends(result):
    return result.jobs["finish"].round().tolist()


def first_slots(result):
    attempts = result.tasks
    at_once = attempts["job_id"][attempts["start"] < 1].tolist()
    return [at_once.count(job) for job in result.jobs["job_id"]]


def queue(name, inside="", **settings):
    own = "".join(f"<{tag}>{value}</{tag}>" for tag, value in settings.items())
    return f'<queue name="{name}">{own}{inside}</queue>'


@pytest.mark.parametrize("pool", ["etl", "undeclared", ""])
def test_sparks_pools_run_their_jobs_in_turn(files, pool):
    result = run(files, '<pool name="etl"><weight>2</weight></pool>', [pool, pool])
    assert ends(result) == [20, 40]
    assert result.metrics["mean_response_time"] == pytest.approx(30, abs=0.1)
    assert result.jobs["pool"].tolist() == [pool or "default"] * 2


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (queue("etl", weight="2.0"), "a.xml"),
        ('<pool name="etl"><minMaps>1</minMaps></pool>', "a.xml"),
        ('<pool name="etl"><weight>2.0</weight></pool>', "a.xml"),
        ('<pool name="etl"><weight>2</weight></pool>', "fair-scheduler.xml"),
        ('<pool name="etl"><schedulingMode>FAIR</schedulingMode></pool>', "a.xml"),
    ],
)
def test_hadoops_pools_and_sparks_fair_ones_are_shared(files, body, name):
    assert ends(run(files, body, ["etl", "etl"], name=name)) == [40, 40]


@pytest.mark.parametrize(
    ("body", "pools", "slots"),
    [
        ('<pool name="a"><weight>3</weight></pool>', "a b", [6, 2]),
        ('<pool name="b"><minShare>7</minShare></pool>', "a b", [1, 7]),
        (queue("a", weight=3), "root.a b", [6, 2]),
        (queue("a", schedulingPolicy="FIFO"), "root.a a", [8, 0]),
        ("<defaultQueueSchedulingPolicy>fifo</defaultQueueSchedulingPolicy>", "x x", [8, 0]),
        (queue("root", queue("a", weight=3) + queue("b")), "a b", [6, 2]),
        (queue("p", queue("a", weight=9), weight=3), "p.a b", [6, 2]),
        (queue("p", queue("a", weight=3) + queue("b"), weight=9), "p.a p.b", [6, 2]),
        (queue("b", minResources="6500 mb,0vcores"), "a b", [1, 7]),
        (queue("a", maxResources="8192 mb, 3 vcores"), "a b", [3, 5]),
        (queue("a", maxResources="vcores=5, memory-mb=2048"), "a b", [2, 6]),
        (queue("a", maxResources="25%"), "a b", [2, 6]),
        (queue("a", maxResources="50% cpu, 25.0% memory"), "a b", [2, 6]),
        (queue("p", queue("a"), maxResources="1024mb,1vcores"), "p.a b", [1, 7]),
        (queue("p", maxChildResources="1024mb,1vcores"), "p.x p.y", [1, 1]),
        ("<queueMaxResourcesDefault>25%</queueMaxResourcesDefault>", "a b", [2, 2]),
        ('<pool name="a"><maxMaps>2</maxMaps></pool>', "a b", [2, 6]),
        ("<queueMaxAppsDefault>2</queueMaxAppsDefault>", "a a a", [4, 4, 0]),
        (queue("idle", minSharePreemptionTimeout=5, maxRunningApps=0), "a b", [4, 4]),
    ],
)
def test_the_slots_are_shared_as_the_file_says(files, body, pools, slots):
    result = run(files, body, pools.split())
    assert first_slots(result) == slots
    assert faults(result, files.folder) == []


def test_a_job_beyond_its_pools_limit_starts_when_another_ends(files):
    result = run(files, queue("a", maxRunningApps=1), ["a", "a"])
    assert ends(result) == [20, 40]
    assert rows(result.pools)[0]["max_jobs"] == 1


def test_the_default_rule_places_the_jobs_with_no_pool(files):
    rules = '<rule name="specified"/><rule name="default" queue="root.a"/>'
    body = f"{queue('a', weight=3)}<queuePlacementPolicy>{rules}</queuePlacementPolicy>"
    assert first_slots(run(files, body, ["", "b"])) == [6, 2]
    assert first_slots(run(files, queue("a", weight=3), ["", ""])) == [4, 4]


@pytest.mark.parametrize(
    ("body", "pools", "words"),
    [
        (queue("p", queue("a") + queue("b")), ["p.a", "p.b", "c"], "shares within shares"),
        (queue("p", maxResources="50%"), ["p.a", "p.b"], "several pools together"),
        (queue("a", minSharePreemptionTimeout=5), ["a", "b"], "no task is preempted"),
        (queue("a", maxResources="9000mb,0vcores"), ["a"], "lets nothing run"),
        ('<pool name="a"><minMaps>4</minMaps></pool>', ["a"], "minMaps and minReduces differ"),
        (
            '<queuePlacementPolicy><rule name="primaryGroup"/></queuePlacementPolicy>',
            [""],
            "no user or group",
        ),
    ],
)
def test_what_is_not_modelled_is_refused_unless_it_is_ignored(files, body, pools, words):
    with pytest.raises(simsched.InputError, match=f"line 3: .*{words}.*--ignore pool-settings"):
        run(files, body, pools, reduces=1)
    result = run(files, body, pools, reduces=1, ignore="pool-settings")
    assert all(map(math.isfinite, ends(result)))
    assert "as --ignore pool-settings asks: line 3" in notes(result)
    assert "has no effect" not in notes(result).replace("--scheduler has no effect", "")


def test_a_cap_on_containers_needs_slots_of_one_kind(files):
    with pytest.raises(simsched.InputError, match="maps and reduces together; give --slots"):
        run(files, queue("a", maxResources="2048mb,2vcores"), ["a"], reduces=1, slots=None)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (queue("a", weight="heavy"), "line 3: <weight>: cannot read 'heavy'"),
        (queue("a", maxResources="4 gb, 2 vcores"), "expected a form such as"),
        (queue("a", queue("b")), "a parent; give them a queue inside it"),
        (queue("a") + queue("a"), "declared twice"),
        ('<pool name="a"><schedulingMode>LIFO</schedulingMode></pool>', "<schedulingMode>"),
        ("<name>yarn.scheduler.capacity.root.queues</name>", "Capacity Scheduler"),
    ],
)
def test_a_faulty_file_is_refused(files, body, words):
    with pytest.raises(simsched.InputError, match=words):
        run(files, body, ["a"])

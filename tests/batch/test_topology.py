import pytest

import simsched
from simsched.options.rules import PLACEMENTS
from simsched.platform.load import load_platform
from simsched.platform.machine import Machine
from simsched.platform.topology import topology_of
from support import ROOT, finishes, numbers, shared, starts


def blocks(platform, deployment=None, unit="core"):
    topology = topology_of(Machine(load_platform(platform, deployment).workers, unit))
    return [[str(b) for b in topology.blocks(h)] for h in range(1, topology.height + 1)]


def cluster(name, radical, cores=1):
    return (
        f'<cluster id="{name}" prefix="n" suffix="" radical="{radical}" core="{cores}" '
        'speed="1Gf" bw="1GBps" lat="0"/>'
    )


def zone(name, *parts):
    return f'<zone id="{name}" routing="Full">{"".join(parts)}</zone>'


def test_hosts_are_blocks_only_when_the_unit_is_the_core(files):
    assert blocks(files.cluster(2, cores=4)) == [["0-3", "4-7"], ["0-7"]]
    assert blocks(files.cluster(2, cores=4), unit="host") == [["0-1"]]
    assert blocks(files.cluster(1)) == [["0"]]


def test_a_shallow_branch_is_a_block_at_every_height(files):
    deep = zone("a", zone("only", zone("child", cluster("x", "0-1"), cluster("y", "2-4"))))
    assert blocks(files.xml(zone("top", deep, cluster("z", "5-8")))) == [
        ["0-1", "2-4", "5-8"],
        ["0-4", "5-8"],
        ["0-8"],
    ]


def test_blocks_need_not_be_ranges(files):
    platform = files.xml(zone("top", cluster("even", "0,2"), cluster("odd", "1,3")))
    assert blocks(platform) == [["0 2", "1 3"], ["0-3"]]
    jobs = [(0, 10, 2, 99)]
    assert files.batch(platform, jobs).metrics["locality_factor"] == 2
    assert files.batch(platform, jobs, placement="local").metrics["level_factor"] == 1


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("simgrid/cluster_fat_tree", [4, 1]),
        ("simgrid/cluster_dragonfly", [60, 12, 3, 1]),
        ("simgrid/cluster_torus", [1]),
        ("batsim/cluster_locality_4x128", [4, 1]),
    ],
)
def test_switches_and_cabinets_are_blocks(name, counts):
    assert list(map(len, blocks(shared(f"data/platforms/{name}.xml")))) == counts


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("first-fit", 3, "1 3-4"),
        ("contiguous", 2, "3-4"),
        ("contiguous", 5, None),
        ("prefer-contiguous", 5, "3 12-15"),
        ("prefer-local", 8, "1 4-5 7 12-15"),
        ("local", 7, "4-5 7 12-15"),
        ("local", 8, None),
        ("level", 2, "1 3"),
        ("level-smallest", 3, "4-5 7"),
        ("level-biggest", 2, "12-13"),
        ("level", 7, None),
        ("prefer-level", 7, "1 3-5 7 9-10"),
        ("prefer-level-smallest", 5, "1 3-5 7"),
        ("prefer-level-biggest", 5, "9-10 12-14"),
    ],
)
def test_placements(files, name, size, expected):
    topology = topology_of(Machine(load_platform(files.cluster(16)).workers), (1, 2, 4, 16))
    free = simsched.ProcessorSet(numbers("1 3-5 7 9-10 12-15"))
    chosen = PLACEMENTS.load(name)(free, size, topology)
    assert (chosen and str(chosen)) == expected


def test_a_machine_of_many_blocks_places_the_same_way(files):
    jobs = [(0, 10, 3, 10), (0, 10, 2, 10), (0, 10, 1, 10)]
    result = files.batch(files.cluster(50, cores=4), jobs, placement="level-smallest")
    assert result.jobs["allocated_resources"].tolist() == ["0-2", "4-5", "3"]


def test_easy_keeps_the_heads_own_processors_when_the_placement_can_refuse(files):
    running = [(0, 100, 1, 100), (0, 5, 1, 5), (0, 500, 1, 500), (0, 100, 1, 100)]
    jobs = [*running, (1, 10, 2, 10), (10, 300, 1, 300)]
    assert starts(files.batch(4, jobs, placement="prefer-contiguous"))[4:] == [100, 10]
    assert starts(files.batch(4, jobs, placement="contiguous"))[4:] == [100, 100]


@pytest.mark.parametrize(("penalty", "finish"), [("linear:0.5", 20), ("exponential:3", 90)])
def test_a_penalty_follows_the_levels_crossed(files, penalty, finish):
    jobs = [(0, 5, 3, 99), (0, 10, 2, 99)]
    assert finishes(files.batch(8, jobs, levels="1,2,4,8", penalty=penalty)) == [5, finish]


def test_a_job_that_moves_gets_the_penalty_of_where_it_ran(files):
    # The last job is booked on 0-1, one cluster, and then moves up to 1-2, across two.
    jobs = [(0, 100, 1, 100), (0, 5, 2, 100), (0, 100, 1, 100), (1, 20, 2, 50)]
    options = {"policy": "conservative", "levels": "1,2,4", "penalty": "linear:1"}
    assert finishes(files.batch(4, jobs, reassign="off", **options))[-1] == 100 + 20
    assert finishes(files.batch(4, jobs, reassign="now", **options))[-1] == 10 + 40


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_a_users_placement_is_obeyed_and_may_refuse(files, policy):
    def highest_unless_three(free, size, topology):
        return None if size == 3 else list(free)[-size:]

    jobs = [(0, 5, 2, 5), (0, 5, 3, 5), (0, 5, 1, 5)]
    result = files.batch(4, jobs, policy=policy, placement=highest_unless_three)
    assert result.jobs["allocated_resources"].tolist() == ["2-3", "", "1"]
    assert result.metrics["rejected_jobs"] == 1


def test_a_placement_must_pick_free_processors(files):
    with pytest.raises(simsched.PolicyError, match=r"placement gave \[0\] for job 2"):
        files.batch(2, [(0, 5, 1, 5)] * 2, placement=lambda free, size, topology: [0])


def test_levels_must_fit_the_machine(files):
    with pytest.raises(simsched.InputError, match="make it 8"):
        files.batch(8, [(0, 5, 1, 5)], levels="1,2,10")


def test_keeping_jobs_in_a_rack_shortens_them():
    inputs = ROOT / "platforms/tree.xml", ROOT / "workloads/parallel.json"
    local, scattered = (simsched.run_batch(*inputs, placement=p) for p in ("local", "first-fit"))
    assert local.metrics["mean_run_time"] < 0.8 * scattered.metrics["mean_run_time"]
    assert local.metrics["killed_jobs"] == scattered.metrics["killed_jobs"] == 0

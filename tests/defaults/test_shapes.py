"""Scores and placements choose among the hosts that suit a job's GPUs and nodes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from simsched.options.rules import PLACEMENTS
from support import Files, faults, starts

SACCT = "JobID|Submit|Elapsed|Timelimit|NCPUS|NNodes\n1|2024-03-04T09:00:00|00:01:40|01:00:00|2|1\n"


def host(speed, gpus=0, cores=2):
    return {"speed": speed, "core": cores, "props": {"gpus": gpus}}


def job(cpus, submit=0, run_time=100, **shape):
    return {"submit": submit, "run_time": run_time, "cpus": cpus, "walltime": 1000, **shape}


def places(platform, jobs, **options):
    result = simsched.run_batch(platform, jobs, reference_speed="1Gf", **options)
    return result.jobs["allocated_resources"].tolist()


@pytest.mark.parametrize("log", ["submit,run_time,cpus,gpus\n0,100,2,1\n", SACCT])
def test_a_score_chooses_the_host_of_a_job_with_a_shape(files, log):
    platform = files.hosts(host("1Gf", 1), host("4Gf", 1))
    trace = files.write("log.txt", log)
    result = simsched.run_batch(platform, trace, score="fastest", reference_speed="1Gf")
    assert result.metrics["makespan"] == 25


def test_a_score_passes_over_better_hosts_that_do_not_suit_the_job(files):
    platform = files.hosts(host("1Gf", 1), host("8Gf"), host("2Gf", 1), host("4Gf", 1))
    assert places(platform, [job(2, gpus=1)], score="fastest") == ["6-7"]
    assert places(platform, [job(2, gpus=2, nodes=2)], score="fastest") == ["4 6"]
    assert places(platform, [job(2, nodes=2)], score="fastest") == ["2 6"]


def test_a_score_still_chooses_where_only_the_first_host_needs_a_gpu(files):
    platform = files.hosts(host("1Gf", 1), host("1Gf"), host("3Gf", 1), host("2Gf"), host("4Gf"))
    assert places(platform, [job(4, gpus=1, nodes=2)], score="fastest") == ["4-5 8-9"]
    platform = files.hosts(host("1Gf", 1), host("3Gf"), host("4Gf", 1), host("2Gf"))
    assert places(platform, [job(4, gpus=1, nodes=2)], score="fastest") == ["4-7"]


def test_a_score_chooses_among_sleeping_hosts_where_no_awake_one_suits(files):
    platform = files.hosts(host("1Gf"), host("1Gf", 1), host("4Gf", 1))
    jobs = [job(1, run_time=500), job(1, submit=100, gpus=1)]

    def slow_host_first_without_gpus(hosts, task):
        return hosts.index if task.id == "1" else -hosts.speed

    options = {"score": slow_host_first_without_gpus, "idle_timeout": 10, "boot_time": 5}
    assert places(platform, jobs, **options) == ["0", "4"]


def test_a_placement_that_can_refuse_finds_the_block_that_suits_the_job(files):
    jobs = [job(2, nodes=1), job(4, nodes=2)]
    result = simsched.run_batch(files.cluster(4, cores=2), jobs, levels="1,2,8", placement="level")
    assert starts(result) == [0, 0]
    assert result.jobs["allocated_resources"].tolist() == ["0-1", "4-7"]


def test_a_placement_sees_how_full_the_hosts_are(files):
    platform = files.hosts(host("1Gf", cores=8), host("1Gf", cores=4))
    assert places(platform, [job(2, nodes=1)], placement="level-smallest") == ["8-9"]


def test_uneven_shares_stay_in_one_block(files):
    jobs = [job(4, nodes=1), job(5, nodes=4)]
    options = {"levels": "1,2,32", "placement": "level"}
    assert places(files.cluster(8, cores=4), jobs, **options) == ["0-3", "16-17 20 24 28"]


def test_your_own_placement_chooses_the_hosts(files):
    def highest(free, size, topology):
        return list(free)[-size:]

    jobs = [job(2, nodes=1), job(2, nodes=2)]
    assert places(files.cluster(4, cores=2), jobs, placement=highest) == ["6-7", "2 4"]


@given(
    shapes=st.lists(
        st.tuples(st.integers(1, 8), st.integers(0, 3), st.integers(0, 3)), min_size=3, max_size=9
    ),
    rule=st.sampled_from(
        [{"placement": name} for name in PLACEMENTS.names]
        + [{"score": "fastest"}, {"score": "random"}]
    ),
    policy=st.sampled_from(["easy", "conservative"]),
)
def test_whatever_chooses_the_job_keeps_its_shape(tmp_path_factory, shapes, rule, policy):
    files = Files(tmp_path_factory.mktemp("shapes"))
    hosts = [host("1Gf", 2, 4), host("3Gf", 0, 4), host("2Gf", 1, 4), host("4Gf", 2, 4)]
    jobs = [job(cpus, nodes=min(nodes, cpus), gpus=gpus) for cpus, nodes, gpus in shapes]
    result = simsched.run_batch(
        files.hosts(*hosts), jobs, reference_speed="1Gf", policy=policy, **rule
    )
    assert faults(result, files.folder) == []

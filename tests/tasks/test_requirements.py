import pytest

import simsched
from simsched.workload.tasks.model import (
    Implementation,
    Requirements,
    TaskRecord,
    build_graph,
    with_architectures,
)
from support import faults

PROPS = {"gpus": 2, "gpu_memory": "16GB", "memory": "32GB", "software": "Paraver, gcc"}


def needing(gflop=1, **requires):
    return {"flops": f"{gflop}Gf", "requires": requires}


@pytest.mark.parametrize(
    ("requires", "slots"),
    [
        ({"cores": 2, "memory": "12GB"}, 2),
        ({"cores": 1, "gpus": 1, "gpu_memory": "8GB"}, 2),
        ({"software": ["paraver"], "storage": "500GB"}, 8),
        ({"architecture": "any", "os": "any", "speed": "1Gf"}, 8),
    ],
)
def test_slots(files, requires, slots):
    result = files.tasks(files.cluster(1, cores=8, **PROPS), [needing(**requires)] * 10)
    assert sum(result.tasks["start"] == 0) == slots


@pytest.mark.parametrize(
    ("requires", "missing"),
    [
        ({"gpus": 1, "gpu_memory": "20GB"}, "gpu_memory 20GB"),
        ({"queues": ["debug"]}, "queues debug"),
        ({"fpgas": 1, "speed": "2Gf"}, "fpgas 1 and speed 2Gf"),
        ({"gpus": 1, "cores": 9}, "cores 9 and gpus 1 on one host"),
    ],
)
def test_a_task_that_no_host_can_run_is_named(files, requires, missing):
    platform = files.hosts({"core": 8, "props": PROPS}, {"core": 16})
    with pytest.raises(simsched.InputError, match=f"task 'b', which needs {missing};"):
        files.tasks(platform, [1, needing(**requires)])


def test_cores_share_the_flops_and_a_task_that_does_not_fit_blocks_the_queue(files):
    result = files.tasks(files.cluster(1, cores=2), [10, needing(4, cores=2), 1])
    assert result.tasks["start"].tolist() == [0, 10, 12]


def test_a_host_uses_the_fastest_implementation_that_it_can_run(files):
    task = {"implementations": [needing(8), needing(1, gpus=1), needing(8, cores=2)]}
    platform = files.hosts("1Gf", {"core": 2}, {"core": 2, "props": {"gpus": 1}})
    assert files.tasks(platform, [task] * 3, score="load-speed").tasks["finish"].tolist() == [
        8,
        4,
        1,
    ]


@pytest.mark.parametrize("options", [{}, {"planner": "heft"}])
def test_a_walltime_fails_the_task_and_all_that_follow(files, options):
    tasks = [needing(5, walltime=3), {"flops": 1, "after": ["a"]}, needing(2, walltime=2)]
    result = files.tasks(1, tasks, **options)
    assert result.tasks["state"].tolist() == ["killed", "failed", "done"]
    assert (result.metrics["failed_tasks"], result.metrics["makespan"]) == (2, 5)
    assert faults(result, files.folder) == []


@pytest.mark.parametrize(
    ("cores", "gigabytes", "expected"),
    [(2, 4, "x86_64"), (6, 0, "arm"), (4, 8, "x86_64"), (16, 0, "arm")],
)
def test_the_closest_architecture(cores, gigabytes, expected):
    requests = [
        Requirements(cores=4, memory=8e9, architecture="x86_64"),
        Requirements(cores=8, memory=16e9, architecture="arm"),
        Requirements(cores=cores, memory=gigabytes * 1e9),
    ]
    tasks = [TaskRecord(str(n), [Implementation(1, r)]) for n, r in enumerate(requests)]
    tasks = with_architectures(build_graph("requests", tasks)).tasks
    assert tasks[2].implementations[0].requires.architecture == expected


def test_assigned_architectures_steer_tasks(files):
    platform = files.hosts({"props": {"architecture": "x86"}}, {"props": {"architecture": "ARM"}})
    tasks = [1, needing(architecture="arm")]
    assert files.tasks(platform, tasks).tasks["host"].tolist() == ["h0", "h1"]
    assigned = files.tasks(platform, tasks, assign_architectures=True)
    assert assigned.tasks["host"].tolist() == ["h1", "h1"]


def resized(files, platform, tasks, *lines):
    table = files.write("resize.csv", "\n".join(["time,host,resource,change", *lines]))
    result = files.tasks(platform, tasks, resize=table)
    assert faults(result, files.folder) == []
    return result.tasks


def test_a_removal_waits_for_what_is_in_use_and_an_addition_merges(files):
    tasks = resized(files, files.cluster(1, cores=2), [10] * 5, "5,n0,cores,-1", "25,n0,cores,+1")
    assert tasks["start"].tolist() == [0, 0, 10, 20, 25]


def test_a_task_waits_for_a_device_that_is_still_to_come(files):
    assert resized(files, files.cluster(1), [needing(gpus=1)], "1min,n0,gpus,1")["start"] == [60]


def test_a_host_that_shrinks_gives_its_queue_back(files):
    tasks = resized(files, files.cluster(2), [10] * 3, "5,n0,cores,-1")
    assert list(zip(tasks["host"], tasks["state"], strict=True))[2:] == [
        ("n0", "cancelled"),
        ("n1", "done"),
    ]


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("0,n0,cores,1", simsched.InputError, "line 2: the platform has only 1 cores"),
        ("0,n0,gpus,-1", simsched.InputError, "line 2: this leaves -1 gpus"),
        ("0,n9,gpus,1", simsched.InputError, "line 2: no worker is named 'n9'"),
        ("5,n0,cores,-1", simsched.SimulationError, "no host is left that can run b"),
    ],
)
def test_impossible_resizes(files, line, error, message):
    with pytest.raises(error, match=message):
        resized(files, files.cluster(1), [10, 10], line)

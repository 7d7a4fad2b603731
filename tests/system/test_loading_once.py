"""Inputs are read once, and no run changes them."""

import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import simsched
from simsched.runs.inputs import InputCache
from simsched.runs.kinds import KINDS
from simsched.workload import formats
from simsched.workload.batch import load
from support import ROOT

CLUSTER = ROOT / "platforms/cluster.xml"
TRACE = ROOT / "workloads/trace.swf"
ON_THE_HOSTS = {"stragglers": "0.3:3", "watts": "100:200", "seed": 4}
SPARKS_POOLS = "<allocations><pool name='a'><minShare>1</minShare></pool></allocations>"
CASES = {
    "swf": (
        "batch",
        CLUSTER,
        TRACE,
        {"sample": 40},
        {"load_factor": 2, "estimates": "factor:2", "idle_timeout": 60, "boot_time": 30},
    ),
    "slurm": (
        "batch",
        ROOT / "studies/slurm/slurm.conf",
        ROOT / "studies/slurm/jobs.csv",
        {"max_jobs": 40},
        {"slurm": "SelectType=select/linear", "policy": "easy"},
    ),
    "graph": (
        "tasks",
        CLUSTER,
        ROOT / "workloads/layered.json",
        {},
        {"planner": "heft", "noise": "0.5", "idle_timeout": 60, "boot_time": 30},
    ),
    "requests": (
        "tasks",
        ROOT / "platforms/gpus.xml",
        ("bag.csv", "id,flops,gpus,architecture\na,4Gf,1,x86\nb,2Gf,0.5,\n"),
        {"when_full": "drop"},
        {"assign_architectures": True, "fill": 0.5},
    ),
    "job file": (
        "mapreduce",
        CLUSTER,
        ("job.conf", "input_chunks 4 map_slots 1 map_task_cost 1e8 reduce_task_cost 1e8"),
        {},
        {"chunk_size": "1MiB", "replicas": 1},
    ),
    "job list": (
        "mapreduce",
        CLUSTER,
        ("jobs.csv", "id,submit,maps,reduces,map_flops\nlate,9,2,0,1Gf\nearly,0,3,0,1Gf\n"),
        {},
        {"pools": ("pools.xml", SPARKS_POOLS), "replicas": 1},
    ),
    "swim": (
        "mapreduce",
        CLUSTER,
        ("swim.tsv", "job0\t5\t5\t9000000\t800\t100\njob1\t1\t1\t7000000\t0\t100\n"),
        {"reference_speed": "1Gf"},
        {"scale": 2, "map_rate": "1MBps", "reference_speed": "2Gf"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_leaves_its_inputs_as_they_were_read(case, files, monkeypatch):
    def written(value):
        return files.write(*value) if isinstance(value, tuple) else value

    name, platform, workload, plain, changing = CASES[case]
    workload = written(workload)
    changing = {option: written(value) for option, value in changing.items()}
    kind, cache = KINDS[name], InputCache()
    inputs = kind.load(platform, workload, kind.options.of(plain), cache)
    assert inputs.workload
    as_read = pickle.dumps((inputs.platform.hosts, inputs.platform.ignored, inputs.workload))

    with monkeypatch.context() as patch:
        patch.setattr(cache, "workload", lambda *key: inputs.workload)  # whatever the options
        kind.run(platform, workload, plain | changing | ON_THE_HOSTS, cache)
    again, fresh = kind.run(platform, workload, plain, cache), kind.run(platform, workload, plain)

    assert kind.load(platform, workload, kind.options.of(plain), cache).workload is inputs.workload
    assert (
        pickle.dumps((inputs.platform.hosts, inputs.platform.ignored, inputs.workload)) == as_read
    )
    assert again.summary == fresh.summary
    for table in fresh.tables:
        np.testing.assert_equal(again.tables[table], fresh.tables[table])


def test_a_studys_process_reads_each_log_once(files, monkeypatch):
    reads, read = files.write("reads.txt", ""), load.read_swf

    def counting(path, text):
        with reads.open("a") as file:
            print(Path(path).name, file=file)
        return read(path, text)

    monkeypatch.setattr(load, "read_swf", counting)
    logs = [files.swf([(n, 10 + n * k, 1, 99) for n in range(20)]) for k in (1, 2)]
    vary = {"policy": ["fcfs", "easy"], "workload": logs}
    study = simsched.compare(
        kind="batch", platform=files.cluster(2), vary=vary, seeds=3, sample=5, processes=1
    )
    assert len(study.runs["status"]) == 12
    assert Counter(reads.read_text().split()) == {log.name: 1 for log in logs}


PODS = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\np,1000,1,0,0,0,10\n"
)


@pytest.mark.parametrize(
    ("kind", "text", "vary"),
    [
        ("tasks", PODS, {"score": ["fastest", "random"]}),
        ("mapreduce", "submit,maps,reduces,map_flops\n0,2,0,1Gf\n", {"replicas": [1, 2]}),
    ],
)
def test_a_study_of_another_kind_reads_its_file_once(files, monkeypatch, kind, text, vary):
    reads, read = files.write("reads.txt", ""), formats.WorkloadFile.text

    def counting(workload):
        with reads.open("a") as file:
            print("read", file=file)
        return read(workload)

    monkeypatch.setattr(formats.WorkloadFile, "text", counting)
    inputs = {"platform": files.cluster(2), "workload": files.write("work.csv", text)}
    study = simsched.compare(kind=kind, **inputs, vary=vary, seeds=2, noise="0.5", processes=1)
    assert len(study.runs["status"]) == 4
    assert reads.read_text().split() == ["read"]


def test_run_times_are_read_again_for_another_reference_speed(files):
    pods, cache, tasks = files.write("pods.csv", PODS), InputCache(), KINDS["tasks"]

    def flops(platform, **options):
        graph = tasks.load(platform, pods, tasks.options.of(options), cache).workload
        return graph.tasks[0].implementations[0].flops

    slow, fast = files.hosts("1Gf"), files.hosts("2Gf")
    assert [flops(slow), flops(fast), flops(fast, reference_speed="3Gf")] == [1e10, 2e10, 3e10]

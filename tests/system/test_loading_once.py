"""Inputs are read once, and no run changes them."""

import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import simsched
from simsched.runs.inputs import InputCache
from simsched.runs.kinds import KINDS
from simsched.workload.batch import load
from support import ROOT

CLUSTER = ROOT / "platforms/cluster.xml"
TRACE = ROOT / "workloads/trace.swf"
ON_THE_HOSTS = {"stragglers": "0.3:3", "watts": "100:200", "seed": 4}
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
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_leaves_its_inputs_as_they_were_read(case):
    name, platform, workload, plain, changing = CASES[case]
    kind, cache = KINDS[name], InputCache()
    inputs = kind.load(platform, workload, kind.options.of(plain), cache)
    as_read = pickle.dumps((inputs.platform.hosts, inputs.platform.ignored, inputs.workload))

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

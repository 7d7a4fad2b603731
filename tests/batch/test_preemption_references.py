"""Every finish and count of Tiresias's and Pollux's simulators, and of closed forms."""

import json

import pytest

import simsched
from simsched import Resize, Start
from support import SHARED, faults, read_csv, shared

CASES = sorted(path.parent.name for path in SHARED.glob("reference/preemption/*/case.json"))


def hesrpt(view, events):
    """Berg, Vesilo and Harchol-Balter's shares, for jobs whose speed-up is a power."""
    running = {each.job: len(each.processors) for each in view.running}
    jobs = sorted([*running, *view.queue], key=view.remaining, reverse=True)
    sizes = {}
    for k, job in enumerate(jobs, 1):
        c = 2  # 1 / (1 - p)
        sizes[job] = round(len(view.processors) * (k**c - (k - 1) ** c) / len(jobs) ** c)
    for job in sorted(jobs, key=lambda job: sizes[job] > running.get(job, 0)):
        decision = Resize if job in running else Start
        yield decision(job, view.place(job, size=sizes[job]))


def options_of(flags):
    names = (flag.removeprefix("--").replace("-", "_") for flag in flags[::2])
    options = dict(zip(names, flags[1::2], strict=True))
    return options | ({"policy": hesrpt} if "hesrpt" in options["policy"] else {})


@pytest.mark.parametrize("name", CASES or ["srtf"])
def test_each_job_ends_as_in_the_reference(name, tmp_path):
    folder = shared(f"reference/preemption/{name}")
    case = json.loads((folder / "case.json").read_text())
    inputs = folder / "platform.xml", folder / "jobs.csv"
    result = simsched.run_batch(*inputs, **options_of(case["options"]))
    expected = {row["job_id"]: row for row in read_csv(folder / "expected.csv")}
    in_order = [expected[job] for job in result.jobs["job_id"]]
    finishes = [float(row["finish"]) for row in in_order]
    assert result.jobs["finish_time"] == pytest.approx(finishes, abs=case["tolerance"], rel=0)
    for count in ("preemptions", "resizes"):
        assert result.jobs[count].tolist() == [int(row.get(count, 0)) for row in in_order]
    for metric, value in case["metrics"].items():
        assert result.metrics[metric] == pytest.approx(value, abs=case["tolerance"], rel=0)
    assert faults(result, tmp_path) == []


@pytest.mark.parametrize(
    "number",
    [
        number if number in (1, 7) else pytest.param(number, marks=pytest.mark.slow)
        for number in range(9)
    ],
)
def test_mean_flow_times_are_those_of_queueing_theory(number, files):
    folder = shared("reference/preemption/queues")
    check = json.loads((folder / "checks.json").read_text())["checks"][number]
    inputs = files.cluster(check["processors"]), folder / check["workload"]
    flow = simsched.run_batch(*inputs, **options_of(check["options"])).metrics["mean_flow_time"]
    assert flow == pytest.approx(check["this_sample"], abs=0.01)
    assert flow == pytest.approx(check["mean_flow_time"], abs=check["tolerance"])

"""Job for job against other simulators."""

import json

import pytest

import simsched
from support import SHARED, finishes, numbers, read_csv, shared, starts

TRACES = {"KTH-SP2": "KTH-SP2-1996-2.swf.gz", "CTC-SP2": "CTC-SP2-sc15-derived.swf.gz"}
OPTIONS = {
    "fcfs": {"policy": "fcfs"},
    "easy.together": {},
    "easy.sequential": {"ties": "sequential"},
}


@pytest.mark.parametrize(
    ("log", "variant", "hosts", "cores", "speed"),
    [
        ("KTH-SP2", "fcfs", 100, 1, "1Gf"),
        ("KTH-SP2", "easy.together", 25, 4, "23.492Gf"),
        ("KTH-SP2", "easy.sequential", 100, 1, "23.492Gf"),
        pytest.param("CTC-SP2", "easy.together", 338, 1, "23.492Gf", marks=pytest.mark.slow),
        pytest.param("CTC-SP2", "easy.sequential", 338, 1, "1Gf", marks=pytest.mark.slow),
    ],
)
def test_every_start_equals_the_reference(files, log, variant, hosts, cores, speed):
    expected = read_csv(shared(f"reference/easy/{log}.{variant}.csv.gz"))
    trace = shared(f"data/traces/{TRACES[log]}")
    result = simsched.run_batch(files.cluster(hosts, speed, cores), trace, **OPTIONS[variant])
    ours = dict(zip(result.jobs["job_id"], starts(result), strict=True))
    assert ours == {row["job_id"]: float(row["start"]) for row in expected}


def conservative_cases():
    index = SHARED / "reference/conservative/cases.json"
    cases = json.loads(index.read_text()) if index.exists() else [{"name": "absent"}]
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.parametrize("case", conservative_cases())
def test_conservative_equals_the_reference(files, case):
    folder = shared("reference/conservative")
    flags = case["options"]
    options = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
    result = simsched.run_batch(
        files.cluster(case["processors"]), folder / case["workload"], **options
    )

    held = map(numbers, result.jobs["allocated_resources"])
    schedule = zip(starts(result), finishes(result), held, strict=True)
    assert dict(zip(result.jobs["job_id"], schedule, strict=True)) == {
        row["job_id"]: (float(row["start"]), float(row["finish"]), numbers(row["processors"]))
        for row in read_csv(folder / case["schedule"])
    }
    ours = {name: result.metrics[name] for name in case["metrics"]}
    assert ours == pytest.approx(case["metrics"], rel=1e-6)

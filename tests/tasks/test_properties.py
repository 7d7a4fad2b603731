"""What must hold for any graph, and the checker that says so."""

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simsched.check.audit import audit
from support import faults, rows, task_graphs

HOSTS = [
    {"speed": "1Gf", "core": 2, "props": {"memory": "4GB"}},
    {"speed": "2.3Gf", "core": 4, "props": {"memory": "3GB", "gpus": 1}},
    {"speed": "0.7Gf"},
]


@pytest.mark.parametrize(
    "options",
    [
        {"score": "earliest-finish", "noise": 0.5},
        {"score": "best-fit", "dispatch": "pull", "order": "upward-rank"},
        {"score": "two-choices", "dispatch_bytes": "1MB"},
        {"planner": "heft", "noise": "lognormal:1"},
        {"planner": "min-min", "dispatch_bytes": 0},
        {"planner": "max-min"},
    ],
)
@given(tasks=task_graphs(), bandwidth=st.sampled_from([1e8, 1e9]))
def test_bound_capacity_and_precedence(files, options, tasks, bandwidth):
    result = files.tasks(files.hosts(*HOSTS, bandwidth=bandwidth), tasks, **options)
    assert result.metrics["makespan"] >= result.metrics["lower_bound"] - 1e-6
    assert faults(result, files.folder) == []
    ran = {row["task_id"]: row for row in rows(result.tasks)}
    for edge in rows(result.edges):
        before, after = ran[edge["predecessor"]], ran[edge["successor"]]
        transfer = (before["host"] != after["host"]) * edge["bytes"] / bandwidth
        assert after["start"] >= before["finish"] + transfer - 1e-6
    for host in rows(result.hosts):
        here = [row for row in ran.values() if row["host"] == host["host"]]
        for row in here:
            beside = [other for other in here if other["start"] <= row["start"] < other["finish"]]
            for resource in ("cores", "gpus", "memory"):
                assert not sum(other[resource] for other in beside) > host[resource]


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [
        ("start", "1", "task c (attempt 1) starts at 1, before task a is done"),
        ("cores", "2", "task c (attempt 1) puts n0 over capacity at 2"),
        ("inputs_arrived", "2.5", "task c (attempt 1) starts before its inputs arrive"),
        ("task_id", "b", "task b is done 2 times"),
        ("state", "cancelled", "task c has no final state"),
    ],
)
def test_a_planted_fault_is_found(files, column, value, fault):
    out = files.folder / "out"
    files.tasks(2, [2, 5, {"flops": "1Gf", "after": ["a"]}]).save(out)
    table = pandas.read_csv(out / "tasks.csv", dtype=str)
    table.loc[2, column] = value
    table.to_csv(out / "tasks.csv", index=False)
    assert any(found.startswith(fault) for found in audit(out).faults)

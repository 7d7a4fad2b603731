"""What holds of every run, on seeded random ones."""

import random
from functools import partial

import numpy as np
import pytest

import simsched
from simsched.runs.batch import energy as batch_energy
from support import faults, numbers, rows

SEEDS = range(30)


def random_platform(files, rng):
    hosts = []
    for _ in range(rng.randint(2, 5)):
        boot, shutdown = rng.choice([5, 20, 50]), rng.choice([2, 10])
        props = {"wattage_per_state": f"{rng.randint(50, 99)}:110:200, 9:9, 120:120, 150:150"}
        props |= {"wattage_off": 3, "sleep_pstates": "1:2:3", "memory": "8GB", "gpus": 1}
        speed = f"{rng.choice([1, 1, 2])}Gf, 1f, {1 / shutdown}f, {1 / boot}f"
        hosts.append({"speed": speed, "core": rng.choice([2, 2, 4]), "props": props})
    return files.hosts(*hosts)


def random_run(files, seed):
    """A function that runs it with more options."""
    rng = random.Random(seed)
    platform = random_platform(files, rng)
    options = {"seed": seed, "failures": rng.choice([None, None, "900:40"])}
    if seed % 3:
        jobs = [
            (
                rng.randint(0, 900),
                run := rng.randint(1, 90),
                rng.randint(1, 4),
                rng.choice([run, 60]),
            )
            for _ in range(25)
        ]
        options |= {"policy": rng.choice(["fcfs", "easy", "conservative", "slurm"])}
        options |= {"reference_speed": "1Gf"}
        options |= rng.choice(
            [{}, {"placement": "contiguous"}, {"score": "random"}, {"predictor": "last-two"}]
        )
        return partial(simsched.run_batch, platform, files.swf(sorted(jobs)), **options)
    tasks = [
        {"flops": f"{rng.randint(1, 90)}Gf", "release": rng.randint(0, 900)}
        | {"requires": {"cores": rng.choice([0.5, 1, 2])}, "input_bytes": rng.choice([0, "1GB"])}
        for _ in range(25)
    ]
    options |= rng.choice(
        [{"score": "least-energy"}, {"dispatch": "pull"}, {"planner": "heft"}, {"score": "random"}]
    )
    options |= rng.choice([{}, {"stragglers": "0.4:4", "speculation": "late"}])
    return partial(files.tasks, platform, tasks, **options)


def work_of(result):
    """The host, the start and the finish of everything that ran."""
    if result.kind == "tasks":
        return [(row["host"], row["start"], row["finish"]) for row in rows(result.tasks)]
    return [
        (host["host"], job["starting_time"], job["finish_time"])
        for job in rows(result.jobs)
        for host in rows(result.hosts)
        if numbers(host["processors"]) & numbers(job["allocated_resources"])
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_accounts_add_up_and_nothing_runs_on_a_host_that_is_not_awake(files, seed):
    result = random_run(files, seed)(idle_timeout=[0, 15, 60, 15][seed % 4])
    metrics, power = result.metrics, result.power
    accounts = sum(metrics[f"energy_{name}"] for name in ("work", "idle", "sleep", "transitions"))
    integral = power["watts"][:-1] @ np.diff(power["time"])
    assert [accounts, result.hosts["energy"].sum(), integral] == pytest.approx(
        [metrics["energy"]] * 3, rel=1e-7
    )
    assert metrics["energy_sleep"] and faults(result, files.folder) == []
    first_processor = {h["host"]: min(numbers(h["processors"])) for h in rows(result.hosts)}
    for host, start, finish in work_of(result):
        own = [
            c
            for c in rows(result.power_states)
            if first_processor[host] in numbers(c["processors"])
        ]
        before = [change["state"] for change in own if change["time"] <= start + 1e-6]
        assert before[-1:] in ([], ["awake"]) or not start < finish
        assert not any(start + 1e-6 < change["time"] < finish - 1e-6 for change in own)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_time_out_longer_than_the_run_changes_nothing(files, seed):
    run = random_run(files, seed)
    never, late = run(), run(idle_timeout="30d")
    assert never.metrics == late.metrics and never.tables.keys() == late.tables.keys()
    for name, table in never.tables.items():
        np.testing.assert_equal(late.tables[name], table)


def test_taking_the_hosts_a_few_at_a_time_gives_the_same_energy(files, monkeypatch):
    run = random_run(files, 1)
    at_once = run(idle_timeout=15)
    monkeypatch.setattr(batch_energy, "_PAIRS_AT_ONCE", 1)
    in_parts = run(idle_timeout=15)
    assert in_parts.metrics == pytest.approx(at_once.metrics)
    assert in_parts.jobs["consumed_energy"] == pytest.approx(at_once.jobs["consumed_energy"])
    np.testing.assert_equal(in_parts.power, at_once.power)

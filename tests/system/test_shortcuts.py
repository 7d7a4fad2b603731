"""The shortcuts that make runs fast change no result."""

import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simsched import Start, WakeAt, run_batch
from simsched.results.tables import text, write_table
from support import starts

# With this the master wakes for every instant and keeps bit masks, though no host ever fails.
NO_SHORTCUTS = {"failures": "1e15:1"}
BUSY = "batch:jobs=300,processors=16,load=1.2"


def saved(result, folder, table):
    result.save(folder / "out")
    return (folder / "out" / f"{table}.csv").read_text().splitlines()


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "fcfs"},
        {},
        {"ties": "sequential", "overrun": "continue"},
        {"order": "wfp3", "load_factor": 1.7},
        {"depth": 2, "estimates": "exact"},
        {"placement": "contiguous"},
        {"policy": "conservative"},
        {"policy": "conservative", "reassign": "compress", "overrun": "continue"},
        {"policy": "conservative", "reassign": "off", "placement": "level"},
    ],
)
def test_a_master_that_sleeps_gives_the_same_schedule(files, options):
    platform = files.hosts(*({"speed": s, "core": 4} for s in ("1Gf", "3Gf", "1Gf", "1.7Gf")))
    quick, plain = (run_batch(platform, BUSY, **options, **more) for more in ({}, NO_SHORTCUTS))
    assert quick.metrics["host_failures"] == plain.metrics["host_failures"] == 0
    assert saved(quick, files.folder, "jobs") == saved(plain, files.folder, "jobs")


@pytest.mark.parametrize("model", ["cpu/optim:Full", "host/model:ptask_L07"])
@pytest.mark.parametrize("options", [{}, {"stragglers": "0.2:2"}])
def test_jobs_that_end_together_do_so_under_any_cpu_model(files, model, options):
    jobs = [(n * 0.7, (1 + n * 7 % 30) / 10, 1 + n % 3, (1 + n * 7 % 30) / 10) for n in range(200)]
    platform = files.cluster(5, "2.3Gf")
    usual, other = (files.batch(platform, jobs, cfg=cfg, **options) for cfg in (None, model))
    assert other.jobs["final_state"].tolist() == usual.jobs["final_state"].tolist()
    assert other.jobs["allocated_resources"].tolist() == usual.jobs["allocated_resources"].tolist()
    assert starts(other) == pytest.approx(starts(usual), abs=1e-6)


def test_a_policy_hears_of_every_instant_in_which_nothing_could_start(files):
    def decide(view, events):
        arrived, ended = [j.id for j in events.arrived], [r.job.id for r in events.ended]
        with (files.folder / "heard").open("a") as heard:
            print(view.now, arrived, ended, len(view.free), file=heard)
        if view.now == 2:
            yield WakeAt(2.5)
        yield from (Start(job) for job in view.queue if view.place(job))

    jobs = [(0, 3, 1, 9), (0, 5, 1, 9), (0, 9, 2, 9), (2, 1, 4, 1), (3, 1, 3, 1), (20, 1, 1, 1)]
    assert starts(files.batch(4, jobs, policy=decide)) == [0, 0, 0, 9, 10, 20]
    assert (files.folder / "heard").read_text().splitlines()[:7] == [
        "0.0 ['1', '2', '3'] [] 4",
        "2.0 ['4'] [] 0",
        "2.5 [] [] 0",
        "3.0 ['5'] ['1'] 1",
        "5.0 [] ['2'] 2",
        "9.0 [] ['3'] 4",
        "10.0 [] ['4'] 4",
    ]


def test_conservative_moves_a_job_as_it_would_for_a_users_placement(files):
    def lowest(free, size, topology):
        return free.lowest(size)

    inputs = files.cluster(16), BUSY
    quick, plain = (
        run_batch(*inputs, policy="conservative", placement=p) for p in ("first-fit", lowest)
    )
    assert saved(quick, files.folder, "jobs") == saved(plain, files.folder, "jobs")


task = st.fixed_dictionaries(
    {
        "flops": st.sampled_from([0, 1e9, 2e9, 2e9 + 500, 3.3e9, 7e9]),
        "release": st.sampled_from([0, 0, 0, 2, 5.5]),
        "cores": st.integers(1, 2),
        "follows": st.sampled_from([False, False, True]),
    }
)


@given(st.lists(task, min_size=20, max_size=40), st.sampled_from(["load-speed", "earliest-finish"]))
def test_a_worker_that_moves_on_by_itself_gives_the_same_schedule(files, drawn, score):
    def run(**limit):
        tasks = [
            {"id": n, "flops": t["flops"], "release": t["release"]}
            | {
                "after": [n // 2] * (t["follows"] and n > 0),
                "requires": {"cores": t["cores"]} | limit,
            }
            for n, t in enumerate(drawn)
        ]
        platform = files.hosts({"core": 2}, {"speed": "2.3Gf", "core": 3})
        return saved(files.tasks(platform, tasks, score=score), files.folder, "tasks")

    assert run() == run(walltime=1e6)  # under walltimes the master starts every task


@given(
    st.lists(st.tuples(st.floats(), st.text('ab ,"\né'), st.integers(-(2**62), 2**62)), min_size=1)
)
def test_a_table_is_written_as_the_csv_module_would(files, rows):
    numbers, words, counts = zip(*rows, strict=True)
    table = {"x": np.array(numbers), "word": text(words), "n": np.array(counts)}
    write_table(files.folder / "table.csv", table)

    def cell(x):
        return "" if math.isnan(x) else int(x) if abs(x) < 2**53 and x.is_integer() else x

    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([table, *((cell(x), *r) for x, *r in rows)])
    assert (files.folder / "table.csv").read_bytes().decode() == expected.getvalue()

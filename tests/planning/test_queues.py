import json
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from support import cli, faults, numbers, rows, starts

HEADER = "id,state,submit,start,cpus,memory,walltime,group,queue,hosts"
R = "R,running,34000,34200,6,256MiB,3600,chem,a,"
LINUX = {"core": 8, "props": {"memory": "1024MiB", "architecture": "linux"}}
QUEUE_A = 'pad = 120\n[queues.a]\nhosts = ["a"]\n'
BOTH = QUEUE_A + '[queues.b]\nhosts = ["b"]\n'
CAP = '[[caps]]\narchitecture = "linux"\ngroup = "{}"\n{}\n'


def inputs(files, limits, *jobs):
    platform = files.hosts({"id": "a", **LINUX}, {"id": "b", **LINUX})
    queue = files.numbered(".csv", "\n".join([HEADER, *jobs]))
    return platform, queue, files.numbered(".toml", limits)


def predicted(files, limits, *jobs):
    platform, queue, limits = inputs(files, limits, *jobs)
    result = simsched.predict(platform, queue, limits=limits, now=36000)
    return [(job["queue"], job["start"], job["reason"]) for job in rows(result.jobs)]


def queued(name, cpus, walltime, group="", memory="256MiB"):
    return f"{name},queued,35000,,{cpus},{memory},{walltime},{group},,"


def test_the_example_of_one_queue(files):
    jobs = R, queued("J1", 8, 3600), queued("J2", 2, 1801), queued("J3", 2, 1500)
    expected = [("a", 37920, "cpus"), ("a", 41640, "cpus"), ("a", 36000, "")]
    assert predicted(files, QUEUE_A, *jobs) == expected
    assert predicted(files, QUEUE_A, *jobs[:2], queued("J2", 2, 1800))[1] == ("a", 36000, "")


@pytest.mark.parametrize("capped", ["chem", "default"])
def test_the_example_of_a_cap_on_the_command_line(files, capped):
    jobs = (
        R,
        queued("K1", 4, 600, "chem"),
        queued("K2", 4, 900, "bio"),
        queued("K3", 4, 300, "chem"),
    )
    platform, queue, limits = inputs(files, BOTH + CAP.format(capped, "cpus = 8"), *jobs)
    out = files.folder / "out"
    done = cli("predict", platform, queue, "--limits", limits, "--now=10h", "--json", "--out", out)
    assert [tuple(job.values()) for job in json.loads(done.stdout)["jobs"]] == [
        ("K1", "a", 37920, "group cpus"),
        ("K2", "b", 36000, None),
        ("K3", "a", 37920, "group cpus"),
    ]
    steps = [tuple(row.values())[:3] for row in rows(simsched.load_result(out).schedule)]
    assert steps[:4] == [("a", 36000, 2), ("a", 37920, 0), ("a", 38340, 4), ("a", 38640, 8)]


@pytest.mark.parametrize(
    ("limit", "memory", "reason"),
    [
        (CAP.format("chem", 'memory = "511MiB"'), "256MiB", "group memory"),
        (CAP.format("chem", 'memory = "512MiB"'), "256MiB", ""),
        ("max_running = 1", "256MiB", "queue running"),
        ("max_cpus = 7", "256MiB", "queue cpus"),
        ('max_memory = "511MiB"', "256MiB", "queue memory"),
        ("", "800MiB", "memory"),
    ],
)
def test_each_reason(files, limit, memory, reason):
    found = predicted(files, QUEUE_A + limit, R, queued("J", 2, 60, "chem", memory))
    assert found == [("a", 37920 if reason else 36000, reason)]


def test_a_group_that_a_spreadsheet_made_a_float_keeps_its_cap(files):
    jobs = queued("J", 4, 60, "3"), queued("K", 4, 60, "3.0")
    assert predicted(files, CAP.format(3, "cpus = 4"), *jobs)[1] == ("", 36060, "group cpus")


def test_overdue_held_and_impossible_jobs(files):
    overdue, held = "R,running,0,0,16,,60,,,a b", "H,held,0,,1,,60,,,"
    jobs = overdue, held, queued("J", 1, 60), queued("X", 1, 60, memory="2GiB")
    (_, start, _), (_, never, why) = predicted(files, "pad = 120", *jobs)
    assert start == 36120 and math.isnan(never) and why.endswith("too little: memory")


def test_first_fit_takes_what_each_hosts_memory_allows(files):
    trace = files.write("jobs.csv", "submit,run_time,cpus,memory\n0,5,4,1536MiB\n0,5,1,300MiB\n")
    result = simsched.run_batch(inputs(files, "")[0], trace)
    assert result.jobs["allocated_resources"].tolist() == ["0-1 8-9", "0"]
    assert starts(result) == [0, 5]


def test_easy_leaves_the_heads_allowance_alone(files):
    trace = "submit,run_time,cpus,group\n0,10,13,bio\n1,10,4,chem\n2,50,1,chem\n2,50,1,bio\n"
    platform, _, limits = inputs(files, CAP.format("chem", "cpus = 4"))
    result = simsched.run_batch(platform, files.write("t.csv", trace), limits=limits)
    assert starts(result) == [0, 10, 20, 2]


LIMITS = (
    '[queues.small]\nhosts = ["a"]\nmax_running = 2\nmax_walltime = 20\n'
    '[queues.big]\nmax_cpus = 10\nmax_memory = "1500MiB"\n'
    + CAP.format("default", 'cpus = 9\nmemory = "1200MiB"')
    + CAP.format("x", "cpus = 5")
)
job = st.tuples(
    *(st.integers(0, 40), st.integers(1, 30), st.integers(1, 9), st.integers(1, 35)),
    *(st.integers(0, 1300), st.sampled_from("xy"), st.sampled_from(["", "", "small", "big"])),
)


def limited_run(files, jobs, pad, **options):
    lines = (f"{s},{r},{n},{w},{m}MiB,{g},{q}" for s, r, n, w, m, g, q in jobs)
    trace = files.numbered(
        ".csv", "\n".join(["submit,run,cpus,walltime,memory,group,queue", *lines])
    )
    platform, _, limits = inputs(files, f"pad = {pad}\n{LIMITS}")
    return simsched.run_batch(platform, trace, limits=limits, **options), platform, limits


def greedy(view, events):
    return (simsched.Start(job) for job in view.queue if view.place(job))


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "fcfs"},
        {"overrun": "continue", "ties": "sequential"},
        {"policy": "conservative", "placement": "contiguous"},
        {"policy": "conservative:compress", "score": "least-loaded", "overrun": "continue"},
        {"policy": greedy},
    ],
)
@given(jobs=st.lists(job, min_size=8, max_size=20), pad=st.sampled_from([0, 3]))
def test_no_limit_is_ever_exceeded(files, options, jobs, pad):
    result, _, _ = limited_run(files, jobs, pad, **options)
    assert faults(result, files.folder) == []
    ran = [row for row in rows(result.jobs) if row["final_state"] != "REJECTED"]
    for time in {row["starting_time"] for row in ran}:
        used = Counter()
        for row in (row for row in ran if row["starting_time"] <= time < row["finish_time"]):
            held = numbers(row["allocated_resources"])
            assert row["queue"] == "big" or (max(held) < 8 and row["requested_time"] <= 20)
            for key in (row["queue"], row["group"]):
                used.update(
                    {
                        (key, "jobs"): 1,
                        (key, "cpus"): len(held),
                        (key, "MiB"): row["memory"] / 2**20,
                    }
                )
        ceilings = {("small", "jobs"): 2, ("big", "cpus"): 10, ("big", "MiB"): 1500}
        ceilings |= {("x", "cpus"): 5, ("y", "cpus"): 9, ("y", "MiB"): 1200}
        assert all(used[key] <= ceiling for key, ceiling in ceilings.items())


@given(jobs=st.lists(job, min_size=8, max_size=20))
def test_with_exact_estimates_predictions_and_snapshots_are_exact(files, jobs):
    options = {"policy": "conservative", "estimates": "exact", "snapshot_at": 25}
    result, platform, limits = limited_run(files, jobs, 0, **options)
    assert result.metrics["max_prediction_error"] in (0, None)
    assert ((result.jobs["wait_reason"] != "") == (result.jobs["waiting_time"] > 0)).all()
    result.save(files.folder / "out")
    foreseen = simsched.predict(platform, files.folder / "out/queue.csv", limits=limits, now=25)
    started = dict(zip(result.jobs["job_id"], starts(result), strict=True))
    assert foreseen.jobs["start"].tolist() == [started[name] for name in foreseen.jobs["id"]]


@pytest.mark.parametrize(
    ("limits", "job", "message"),
    [
        ("[queues.a]\nmax_cpu = 1", R, "queue 'a': unknown key 'max_cpu'; did you mean 'max_cpus'"),
        ('[queues.a]\nhosts = ["c*"]', R, "matches no worker"),
        (CAP.format("chem", ""), R, "cap 1: it caps nothing"),
        ("", R.replace("34000", "2025-03-03"), "some times are dates"),
        ("", R.replace(",6,", ",17,"), "line 2: running job R does not fit"),
        ("", R.replace("running", "runing"), "line 2: unknown state"),
    ],
)
def test_faulty_input_is_named(files, limits, job, message):
    with pytest.raises(simsched.InputError, match=message):
        predicted(files, limits, job)

import os
import shutil
import subprocess
import time

import pytest

import simsched
from support import COMMAND, ROOT, assert_refused, cli, read_csv, rows

STUDY = """
kind = "tasks"
platform = "inputs/site.xml"
workload = "bag:tasks=20"
seeds = 3
[vary]
score = ["round-robin", "rules/mine.py:score"]
"""
# It logs each run, and stalls in the third while the gate file exists.
MINE = """
import os, pathlib, time
from helper import SIGN

def score(hosts, task):
    if task.id == "t1":
        with open({log!r}, "a") as log:
            log.write("x")
        while os.path.getsize({log!r}) == 3 and pathlib.Path({log!r} + ".gate").exists():
            time.sleep(0.01)
    return SIGN * hosts.tasks / hosts.speed
"""


@pytest.fixture
def study(files):
    slowing = {"speed_file": files.write("inputs/slow.txt", "20 0.5\n").name}
    files.write("inputs/site.xml", files.hosts(slowing, "2Gf", "3Gf").read_text())
    files.write("rules/helper.py", "SIGN = 1\n")
    files.write("rules/mine.py", MINE.format(log=str(files.write("log", ""))))
    return files.write("study.toml", STUDY)


def runs_csv(study, name, **how):
    simsched.compare(study, out=study.parent / name, **how)
    return (study.parent / name / "runs.csv").read_bytes()


def own_runs(study):
    return (study.parent / "log").stat().st_size


def test_a_study_equals_its_single_runs(study):
    result = simsched.compare(study)
    site = study.parent / "inputs/site.xml"
    alone = [
        simsched.run_tasks(site, "bag:tasks=20", score="round-robin", seed=s) for s in range(3)
    ]
    assert result.runs["makespan"][:3].tolist() == [run.metrics["makespan"] for run in alone]
    assert result.runs["seed"].tolist() == [0, 1, 2, 0, 1, 2]
    best, baseline = rows(result.ranking)
    assert (best["score"], baseline["verdict"]) == ("rules/mine.py:score", "baseline")
    assert best["diff"] == pytest.approx(best["mean"] - baseline["mean"])


def test_the_same_runs_on_one_core_on_two_and_after_a_kill(study, files):
    gate, out = files.write("log.gate", ""), files.folder / "killed"
    process = subprocess.Popen(
        [*COMMAND, "compare", study, "--out", out, "--processes=1"],
        env={**os.environ, "TMPDIR": str(files.folder)},
    )
    journal = files.folder / "killed.partial.jsonl"
    while process.poll() is None and (own_runs(study) < 3 or journal.read_text().count("\n") < 5):
        time.sleep(0.02)
    process.kill()
    process.wait()
    gate.unlink()
    assert not out.exists()
    resumed = runs_csv(study, "killed", resume=True)
    assert own_runs(study) == 4 and not journal.exists()
    assert resumed == runs_csv(study, "one", processes=1) == runs_csv(study, "two", processes=2)


def test_the_same_runs_on_a_dask_cluster(study, files):
    from distributed import LocalCluster

    # The files vanish once they are sent, as on workers that share no disk with the user.
    expected = runs_csv(study, "local")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(threads_per_worker=1, local_directory=files.folder, **options) as cluster:
        address = cluster.scheduler_address
        command = [*COMMAND, "compare", study, "--out", files.folder / "far", "--dask", address]
        process = subprocess.Popen(command)
        while process.poll() is None and len(cluster.scheduler.tasks) < 4 + 6:
            time.sleep(0.02)
        for folder in ("inputs", "rules"):
            shutil.rmtree(files.folder / folder)
        cluster.scale(2)
        assert process.wait(timeout=100) == 0
    assert (files.folder / "far/runs.csv").read_bytes() == expected


def test_only_what_changed_is_run_again(study, files):
    first = runs_csv(study, "out")
    assert (runs_csv(study, "out", resume=True), own_runs(study)) == (first, 3)
    runs_csv(study, "out", seeds=4, resume=True)
    assert own_runs(study) == 4
    files.write("rules/helper.py", "SIGN = -1.0\n")
    second = runs_csv(study, "out", resume=True)
    files.write("inputs/slow.txt", "20 0.25\n")
    assert len({first, second, runs_csv(study, "out", resume=True)}) == 3
    assert own_runs(study) == 10


def test_a_failed_run_is_recorded_and_the_rest_go_on(files):
    def fragile(hosts, task):
        assert task.id != "t1" or task.flops < 1e10, "too large"
        return hosts.tasks

    result = simsched.compare(
        kind="tasks",
        platform=files.cluster(2),
        workload="bag:tasks=5,law=uniform",
        seeds=6,
        vary={"score": ["fastest", fragile]},
    )
    failed = [row for row in rows(result.runs) if row["status"] == "failed"]
    assert 0 < len(failed) == result.metrics["failed_runs"] < 6
    assert all("too large" in row["error"] and row["score"] == "fragile" for row in failed)
    assert set(result.ranking["runs"]) == {6 - len(failed)}
    assert "runs of fragile failed" in result.summary["warnings"][0]


def test_jobs_that_every_variant_rejects_are_a_warning(files):
    trace = files.swf([(n, 10, 9 if n == 3 else 1, 10) for n in range(8)])
    result = simsched.compare(
        kind="batch",
        platform=files.cluster(4),
        workload=trace,
        windows=2,
        vary={"order": ["fcfs", "sjf"]},
    )
    assert "Every variant rejects jobs, 0.5 a run" in " ".join(result.summary["warnings"])


def test_platforms_share_a_reference_speed_and_are_ranked_apart(files):
    result = simsched.compare(
        kind="batch",
        workload=files.swf([(n, 100, 1, 80) for n in range(8)]),
        windows=2,
        metric="mean_run_time",
        vary={
            "platform": {"slow": files.cluster(4), "fast": files.cluster(4, "2Gf")},
            "overrun": ["kill", "continue"],
        },
    )
    assert [(r["platform"], r["rank"], r["mean"]) for r in rows(result.ranking)] == [
        *(("slow", 1, 100), ("slow", 2, 80), ("fast", 1, 50), ("fast", 1, 50))
    ]
    assert "not independent" in " ".join(result.summary["warnings"])


def test_the_command_takes_axes_and_fixed_options(files):
    inputs = (
        "tasks",
        files.cluster(3),
        "bag:tasks=9",
        "--seeds=2",
        "--noise=0.5",
        "--dispatch=push",
    )
    axis = ("--vary", "score=fastest", "--vary", "score=load-speed", "--baseline=load-speed")
    done = cli("compare", *inputs, *axis, "--out", files.folder / "out")
    first, *_, last = done.stdout.splitlines()[1].split()
    assert (first, last) == ("load-speed", "baseline")
    assert simsched.load_result(files.folder / "out").options["noise"] == "0.5"
    assert len(read_csv(files.folder / "out/runs.csv")) == 4


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("seeds", "sedes"), ["study.toml", "did you mean 'seeds'"]),
        (("seeds = 3", 'metric = "makespn"'), ["did you mean 'makespan'"]),
        (("seeds = 3", 'baseline = "x"'), ["baseline: 'x'"]),
        (("seeds = 3", "windows = 3"), ["windows slice a whole batch trace"]),
        (("seeds = 3", "seeds = "), ["not TOML", "line 5"]),
        (("mine.py", "yours.py"), ["yours.py", "No such file"]),
        (("bag:tasks", "bag:tsks"), ["score=round-robin: bag:tsks", "did you mean 'tasks'"]),
    ],
)
def test_a_faulty_study_is_refused(study, change, words):
    study.write_text(STUDY.replace(*change))
    assert_refused(cli("compare", study), *words)


@pytest.mark.parametrize(
    ("name", "one_condition", "best"),
    [
        ("scores", {}, "earliest-finish"),
        ("placements", {"penalty": ["linear:2"]}, "level"),
        ("preemption", {"restart_cost": [0]}, "srtf"),
        ("preemption", {"restart_cost": [14400]}, "easy"),
        ("speculation", {"stragglers": ["0.3:10"]}, "hadoop"),
        ("heuristics", {"workload.width": [30], "workload.edge_bytes": ["1MB"]}, "heft"),
        ("delay", {"job_sizes": ["1-2"]}, "fair-delay"),
        ("late", {"stragglers": ["0.1:10"], "speculation.cap": [0.2]}, "late"),
        ("fair-share", {"slurm.PriorityWeightFairshare": [0, 10000]}, "10000"),
        ("qr", {"platform": [ROOT / "studies/hosts-32.xml"]}, "greedy"),
    ],
)
def test_the_studies_that_ship(name, one_condition, best):
    result = simsched.compare(ROOT / f"studies/{name}.toml", seeds=1, vary=one_condition)
    assert best in rows(result.ranking)[0].values()


def test_few_seeds_get_a_warning_and_ranking_csv_has_the_words_of_the_table(files):
    inputs = ("tasks", files.hosts("1Gf", "1.1Gf"), "bag:tasks=9", "--seeds=3")
    axis = ("--vary=score=random", "--vary=score=round-robin")
    said = cli("compare", *inputs, *axis, "--out", files.folder / "out").stdout
    assert "no clear difference" in said
    assert "Warning: 3 seeds are few" in said
    verdicts = {row["verdict"] for row in read_csv(files.folder / "out/ranking.csv")}
    assert verdicts == {"baseline", "no clear difference"}


def test_a_faulty_variant_is_refused_before_any_run(study):
    done = cli(
        "compare", study, "--vary=score=rules/mine.py", "--vary=score=heft", cwd=study.parent
    )
    assert_refused(done, "score=heft", "is a planner", "[variants.NAME]")
    assert own_runs(study) == 0


def test_labels_are_as_typed_and_the_callers_paths_start_where_the_caller_is(study):
    axis = ("--vary=score=mine.py:score", "--vary=score=fastest")
    cli("compare", "../study.toml", *axis, "--out=out", cwd=study.parent / "rules")
    runs = read_csv(study.parent / "rules/out/runs.csv")
    assert {(r["score"], r["status"]) for r in runs} == {("mine.py:score", "ok"), ("fastest", "ok")}


def test_the_help_lists_the_options_of_the_kind():
    said = cli("compare", "tasks", "--help").stdout
    assert "--planner" in said and "--seeds" in said and "--policy" not in said

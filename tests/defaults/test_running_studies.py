"""study-stale-runs, study-edited-midway and dask-workers-gone."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import simsched
from support import COMMAND, assert_refused, cli, notes

WEIGHED = """
from pathlib import Path

def score(hosts, task, file="weight.txt"):
    with open(Path(__file__).with_name("calls"), "a") as calls:
        calls.write("x")
    return float(Path(file).read_text()) * hosts.speed
"""
# Its third run does what {third} says, in place of a person.
MEDDLING = """
import os, signal, time
from pathlib import Path
import beside, elsewhere

def edit(name, undo=False):
    text = Path(name).read_text()
    Path(name).write_text(text + "\\n")
    if undo:
        Path(name).write_text(text)

def score(hosts, task, file):
    with open("calls", "a") as calls:
        if calls.write("x") and calls.tell() == 3:
            {third}
    return float(Path("sign").read_text()) * hosts.speed
"""
MEDDLED = ("--vary=score=r.py:score:file=weight.txt", "--seeds=5", "--processes=1", "--out=out")


@pytest.fixture
def keys(files, monkeypatch):
    """The task takes 40 s if the weight is 1, and 10 s if it is -1."""
    monkeypatch.chdir(files.folder)
    files.write("p.xml", files.hosts("1Gf", "4Gf").read_text())
    files.write("w.csv", "flops\n40Gf\n")
    files.write("r.py", WEIGHED)
    files.write("weight.txt", "1")
    return {"kind": "tasks", "platform": "p.xml", "workload": "w.csv", "seeds": 1, "out": "out"}


def calls(files):
    return (files.folder / "calls").stat().st_size


def meddled_study(files, third):
    for name, text in {"beside.py": "", "library/elsewhere.py": "", "sign": "1"}.items():
        files.write(name, text)
    files.write("r.py", MEDDLING.format(third=third))
    return [*COMMAND, "compare", "tasks", "p.xml", "w.csv", *MEDDLED]


@pytest.fixture
def with_library(files, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(files.folder / "library"), prepend=":")


def run(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=100)


def makespans():
    return simsched.load_result("out").runs["makespan"].tolist()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_runs_of_a_users_rule_are_reused_only_on_request(keys, files, caplog):
    keys["vary"] = {"score": ["r.py:score", "fastest"]}
    assert simsched.compare(**keys).runs["makespan"].tolist() == [40, 10]
    files.write("weight.txt", "-1")
    assert simsched.compare(**keys).runs["makespan"].tolist() == [10, 10]
    assert "1 of the 2 runs are done already" in caplog.text and "--resume" in caplog.text
    simsched.compare(**keys, resume=True)
    assert calls(files) == 2


def test_even_then_a_file_that_a_parameter_names_must_be_the_same(keys, files):
    keys |= {"vary": {"score": ["r.py:score:file=weight.txt"]}, "resume": True}
    assert simsched.compare(**keys).runs["makespan"].tolist() == [40]
    files.write("weight.txt", "-1")
    assert simsched.compare(**keys).runs["makespan"].tolist() == [10]


def test_tune_too_runs_a_users_rule_again(keys, files):
    keys |= {"workload": "bag:tasks=1", "seeds": 2, "score": "r.py:score", "trials": 1}
    keys["tune"] = {"order": ["file", "longest"]}
    before = simsched.tune(**keys).runs["makespan"]
    files.write("weight.txt", "-1")
    assert simsched.tune(**keys).runs["makespan"] == pytest.approx(before / 4)


@pytest.mark.usefixtures("keys", "with_library")
def test_an_interrupted_study_names_resume_which_brings_back_no_older_runs(files):
    command = meddled_study(files, "time.sleep(100 * (Path('sign').read_text() == '-1'))")
    run(command)
    assert makespans() == [40] * 5
    files.write("sign", "-1")
    files.write("calls", "")
    journal = files.folder / "out.partial.jsonl"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as study:
        wait_until(
            lambda: (
                calls(files) == 3 and journal.exists() and journal.read_text().count("own-") == 2
            )
        )
        study.send_signal(signal.SIGINT)
        assert "give the same command with --resume" in study.communicate()[1]
    assert study.returncode == 130
    run([*command, "--resume"])
    assert (makespans(), calls(files)) == ([10] * 5, 3 + 3)


@pytest.mark.usefixtures("keys", "with_library")
@pytest.mark.parametrize(
    ("name", "undo"),
    [
        *((name, False) for name in ("r.py", "beside.py", "library/elsewhere.py", "weight.txt")),
        ("w.csv", False),
        ("p.xml", True),
    ],
)
def test_a_study_stops_if_a_file_changes_and_keeps_no_run_since(files, name, undo):
    assert_refused(run(meddled_study(files, f"edit({name!r}, {undo})")), name, "changed while")
    journal = files.folder / "out.partial.jsonl"
    assert not (files.folder / "out").exists()
    assert not journal.exists() or journal.read_text().count("own-") <= 2


@pytest.mark.usefixtures("keys", "with_library")
def test_a_study_with_a_failed_run_shows_its_result_and_exits_with_1(files):
    done = run(meddled_study(files, "raise ValueError('unlucky')"))
    assert done.returncode == 1 and "makespan" in done.stdout
    assert done.stderr.splitlines()[-1] == "simsched: 1 run failed; the first: ValueError: unlucky"
    assert simsched.load_result("out").metrics["failed_runs"] == 1


def test_options_that_cannot_act_in_a_study_get_a_note(keys, files):
    keys["vary"] = {"score": ["fastest", "random"]}
    assert "--log-decisions has no effect" in notes(simsched.compare(**keys, log_decisions=True))
    done = cli("report", "out", "--since=1", "--until=2", cwd=files.folder)
    assert "--since has no effect" in done.stderr and "--until has no effect" in done.stderr
    keys["out"] = None
    assert "--resume has no effect" in notes(simsched.compare(**keys, resume=True))
    keys |= {"kind": "batch", "platform": files.cluster(1), "workload": "batch:3,1"}
    keys["vary"] = {"order": ["fcfs", "sjf"]}
    assert "--snapshot-at has no effect" in notes(simsched.compare(**keys, snapshot_at=1))


def test_a_study_says_when_its_dask_workers_or_scheduler_are_gone(keys, files):
    files.write("r.py", WEIGHED.replace("__file__", "file"))
    files.write("calls", "")
    said = files.write("stderr", "")
    here = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
    dask = (sys.executable, "-m", "dask")
    with ExitStack() as running:

        def start(*command, stderr=subprocess.DEVNULL):
            process = running.enter_context(subprocess.Popen(command, stderr=stderr))
            running.callback(process.kill)
            return process

        scheduler = start(*dask, "scheduler", *here, "--port=0", "--scheduler-file=scheduler.json")
        found = files.folder / "scheduler.json"
        wait_until(lambda: found.exists() and found.read_text().endswith("}"))
        address = json.loads(found.read_text())["address"]
        worker = start(
            *dask, "worker", address, *here, "--no-nanny", "--nthreads=1", "--local-directory=."
        )
        study = start(
            *(*COMMAND, "compare", "tasks", "p.xml", "w.csv", "--seeds=50", "--out=out"),
            *(f"--vary=score=r.py:score:file={files.folder}/weight.txt", f"--dask={address}"),
            stderr=running.enter_context(said.open("w")),
        )
        wait_until(lambda: calls(files) >= 2)
        worker.kill()
        wait_until(lambda: "no worker left" in said.read_text())
        scheduler.kill()
        assert study.wait(60) == 1
    assert f"the scheduler at {address} is gone" in said.read_text().splitlines()[-1]
    assert "--resume" in said.read_text() and "Traceback" not in said.read_text()

"""fork-hang and fork-openmp-hang: a rule that uses threads runs, or fails with its cause."""

import importlib.util
import json
import subprocess
import sys

import pytest

import simsched
from support import cli

JOBS = "id,submit,run_time,cpus,walltime\n1,0,100,64,200\n2,1,100,32,300\n3,2,100,16,400\n"
MEAN_WAIT = (0 + 99 + 98) / 3

# Each uses its library's threads as it is loaded, and again at each prediction.
PREDICTORS = {
    "concurrent": """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
def predict(job):
    return pool.submit(float, job.limit).result()
""",
    "ctypes": """
import ctypes
omp, libc = ctypes.CDLL("libgomp.so.1"), ctypes.CDLL(None)
omp.GOMP_parallel(libc.getpid, None, 2, 0)
def predict(job):
    omp.GOMP_parallel(libc.getpid, None, 2, 0)
    return job.limit
""",
    "sklearn": """
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
limits = np.arange(1.0, 501.0)
model = HistGradientBoostingRegressor(max_iter=5).fit(limits[:, None], limits / 2)
def predict(job):
    return float(model.predict([[job.limit]])[0])
""",
    "polars": """
import polars as pl
past = pl.DataFrame({"user": ["a", "b", "a"], "seconds": [10.0, 20.0, 30.0]}).sort("seconds")
def predict(job):
    return past.group_by("user").agg(pl.col("seconds").mean()).sort("user")["seconds"].max()
""",
    "torch": """
import torch
model = torch.nn.Linear(500, 500)
model(torch.ones(500, 500)).sum().backward()
def predict(job):
    return job.limit + 0 * model(torch.ones(500, 500)).sum().item()
""",
}
SCRIPT = """
import sys, simsched, mine
try:
    print(simsched.run_batch(*sys.argv[1:], predictor=mine.predict).metrics["mean_wait"])
except simsched.PolicyError as error:
    print(error)
"""


def inputs_with(library, files):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    files.write("mine.py", PREDICTORS[library])
    return files.cluster(64), files.write("jobs.csv", JOBS)


def from_a_script(library, files):
    """What a script prints that has used the library before the run."""
    command = [sys.executable, "-c", SCRIPT, *inputs_with(library, files)]
    done = subprocess.run(command, cwd=files.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("library", PREDICTORS)
def test_a_rule_in_a_file_has_its_threads(files, library):
    inputs = inputs_with(library, files)
    done = cli("batch", *inputs, "--predictor=mine.py:predict", "--json", cwd=files.folder)
    assert json.loads(done.stdout)["metrics"]["mean_wait"] == pytest.approx(MEAN_WAIT)


def test_it_has_them_in_a_study_too(files):
    inputs = inputs_with("concurrent", files)
    vary = {"predictor": ["limit", f"{files.folder}/mine.py:predict"]}
    study = simsched.compare(
        kind="batch", platform=inputs[0], workload=inputs[1], vary=vary, seeds=1
    )
    assert study.runs["mean_wait"] == pytest.approx([MEAN_WAIT] * 2)


@pytest.mark.parametrize("library", ["sklearn", "torch"])
def test_a_script_may_have_used_openmp_before(files, library):
    assert float(from_a_script(library, files)) == pytest.approx(MEAN_WAIT)


@pytest.mark.parametrize("library", ["concurrent", "ctypes", "polars"])
def test_a_pool_of_the_scripts_is_named_as_the_cause(files, library):
    printed = from_a_script(library, files)
    if "waits for threads that do not exist" not in printed:
        assert library == "polars", "only polars may do without its pool, as on one core"
        assert float(printed) == pytest.approx(MEAN_WAIT)


def test_a_rule_that_waits_for_a_living_thread_is_left_alone(files):
    rule = files.write(
        "slow.py",
        "import time\nfrom concurrent.futures import ThreadPoolExecutor\n"
        "def score(hosts, task):\n"
        "    ThreadPoolExecutor(1).submit(time.sleep, 1.5).result()\n"
        "    return hosts.tasks\n",
    )
    assert files.tasks(1, [7], score=f"{rule}:score").metrics["makespan"] == 7

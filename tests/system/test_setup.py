"""The SimGrid build, short of compiling: `scripts/test` has done that for real."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from simsched import SimulationError
from simsched.engine.build.compile import Build
from simsched.engine.build.recipe import BINDINGS
from simsched.engine.launch import ensure_simgrid
from support import COMMAND, assert_refused, cli, is_alive, soon_ends

EXAMPLE = ("batch", "platforms/cluster.xml", "batch:jobs=5")


@pytest.fixture
def empty_cache(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path), "SIMSCHED_SIMGRID_DIR": "", "PIP_NO_INDEX": "1"}


def test_setup_prints_a_folder_that_works_elsewhere(tmp_path, empty_cache):
    copy = shutil.copytree(cli("setup").stdout.splitlines()[-1], tmp_path / "copy")
    assert "makespan" in cli(*EXAMPLE, **empty_cache | {"SIMSCHED_SIMGRID_DIR": str(copy)}).stdout


def test_a_named_folder_must_hold_simgrid(tmp_path):
    assert_refused(cli(*EXAMPLE, SIMSCHED_SIMGRID_DIR=str(tmp_path)), "SIMSCHED_SIMGRID_DIR")


def test_a_missing_compiler_is_named_before_anything_starts(tmp_path, empty_cache):
    done = cli("setup", CXX="no-such-compiler", **empty_cache)
    assert done.returncode == 1 and "C++ compiler" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_second_build_waits_for_the_first_and_uses_its_work(tmp_path, empty_cache):
    environment = {**os.environ, **empty_cache}
    ask = "from simsched.engine.build.recipe import simgrid_dir; print(simgrid_dir(), end='')"
    folder = Path(subprocess.check_output([COMMAND[0], "-c", ask], env=environment, text=True))
    folder.parent.mkdir()
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        second = subprocess.Popen([*COMMAND, "setup"], env=environment, **pipes)
        assert "waiting" in second.stderr.readline()
        shutil.copytree(ensure_simgrid(), folder)
    assert second.communicate(timeout=60) == (f"{folder}\n", "")


def test_a_failed_build_leaves_only_its_log(tmp_path, empty_cache):
    done = cli("setup", **empty_cache)
    assert done.returncode == 1
    log = Path(done.stderr.split()[-1])
    assert "pip install" in log.read_text()
    assert {path.suffix for path in log.parent.iterdir()} == {".log", ".lock"}


def test_a_patch_that_does_not_apply_fails_the_build(files):
    bindings = files.write(f"source/{BINDINGS}/simgrid_python.cpp", "// another release\n" * 2000)
    with (files.folder / "log").open("w") as log:
        build = Build(files.folder, log)
        build.python = COMMAND[0]  # which has the patch tool, as the build's own Python would
        with pytest.raises(SimulationError, match="could not apply the patch 1-exec-remaining"):
            build.apply_patches(files.folder / "source")
    assert set(bindings.read_text().splitlines()) == {"// another release"}


def test_a_killed_build_leaves_no_compiler_running(files):
    # It stands for pip, which starts make, which starts compilers.
    pip = files.write("venv/bin/python", "#!/bin/sh\nsh -c 'echo $$; exec sleep 60' &\nwait\n")
    pip.chmod(0o755)
    script = (
        "import pathlib, sys; from simsched.engine.build.compile import Build\n"
        "Build(pathlib.Path.cwd(), sys.stdout).compile(pathlib.Path('source'))"
    )
    with subprocess.Popen(
        [COMMAND[0], "-uc", script], cwd=files.folder, stdout=subprocess.PIPE, text=True
    ) as build:
        compiler = int(next(line for line in build.stdout if line.strip().isdigit()))
        assert is_alive(compiler)
        build.kill()
    assert soon_ends(compiler)

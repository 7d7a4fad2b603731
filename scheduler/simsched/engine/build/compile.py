"""Build SimGrid from its source release into the user's cache."""

import fcntl
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from simsched.base.errors import SimulationError
from simsched.base.progress import progress_bar
from simsched.engine.build import recipe


def build_once(folder: Path) -> None:
    """Make `folder` hold SimGrid. It appears whole or not at all."""
    check_prerequisites()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            _take_turn(lock)
            if not recipe.is_built(folder):
                _build(folder)
    except OSError as error:
        raise SimulationError(
            f"cannot build SimGrid in {folder.parent}: {error.strerror}; "
            "set XDG_CACHE_HOME to a folder with 1 GB free that you can write"
        ) from error


def check_prerequisites() -> None:
    def has_program(variable: str, default: str) -> bool:
        return shutil.which(shlex.split(os.environ.get(variable) or default)[0]) is not None

    headers = Path(sysconfig.get_path("include"), "Python.h")
    needs = {
        "a C++ compiler (package g++, or set CXX)": has_program("CXX", "c++"),
        "a C compiler (package gcc, or set CC)": has_program("CC", "cc"),
        "make (package make)": shutil.which("make") is not None,
        f"the header {headers} (package python3-dev or python3-devel)": headers.is_file(),
        "Python's ensurepip (package python3-venv)": bool(importlib.util.find_spec("ensurepip")),
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise SimulationError(
            f"building SimGrid needs {', '.join(missing)}; install what is missing, "
            "or set SIMSCHED_SIMGRID_DIR to a copy built elsewhere"
        )


def _take_turn(lock: TextIO) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _say("Another process is building SimGrid; waiting for it.")
        fcntl.flock(lock, fcntl.LOCK_EX)


def _build(folder: Path) -> None:
    prefix = f"{folder.name}.work-"
    for interrupted in [*folder.parent.glob(f"{prefix}*"), folder]:
        shutil.rmtree(interrupted, ignore_errors=True)
    _say(f"Building SimGrid {recipe.SIMGRID_VERSION}, once: about six minutes. Log: {folder}.log")
    with (
        tempfile.TemporaryDirectory(
            prefix=prefix, dir=folder.parent, ignore_cleanup_errors=True
        ) as work,
        open(f"{folder}.log", "w", buffering=1) as log,
    ):
        build = Build(Path(work), log)
        build.install_tools()
        source = build.fetch_source()
        build.apply_patches(source)
        build.compile(source).rename(folder)


class Build:
    """The steps of one build, in a throwaway folder and virtual environment."""

    def __init__(self, work: Path, log: TextIO) -> None:
        self.work = work
        self.log = log
        self.venv = work / "venv"
        self.python = str(self.venv / "bin" / "python")
        self.toolchain = work / "toolchain.cmake"
        self.environment = {
            **os.environ,
            **recipe.ENVIRONMENT,
            "PATH": f"{self.venv / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "CMAKE_TOOLCHAIN_FILE": str(self.toolchain),
            "PYTHONPATH": "",
            "PIP_USER": "0",
            "TMPDIR": str(work),
        }

    def install_tools(self) -> None:
        _say("Installing build tools")
        self._run("make a virtual environment", [sys.executable, "-m", "venv", str(self.venv)])
        self._run("install the build tools", self._pip("install", *recipe.BUILD_TOOLS))
        boost = self.work / "boost"
        self._run("install Boost", self._pip("install", f"--target={boost}", *recipe.BOOST))
        self.toolchain.write_text(
            recipe.TOOLCHAIN.format(
                python=self.python,
                python_root=sys.base_prefix,
                python_headers=sysconfig.get_path("include"),
                boost=boost / "cmeel.prefix",
            )
        )

    def fetch_source(self) -> Path:
        _say("Fetching the source")
        # pip checks the hash before it runs anything in the archive.
        pin = self.work / "requirements.txt"
        pin.write_text(f"simgrid=={recipe.SIMGRID_VERSION} --hash=sha256:{recipe.SDIST_SHA256}\n")
        options = ("--require-hashes", "--no-build-isolation", "--no-binary=simgrid")
        self._run("fetch the source", self._pip("download", *options, "-r", str(pin)))
        source = self.work / f"simgrid-{recipe.SIMGRID_VERSION}"
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extraction_filter = lambda member, _: member  # its hash vouches for it
            archive.extractall(self.work)
        return source

    def apply_patches(self, source: Path) -> None:
        for file in recipe.added_sources():
            shutil.copy(file, source / recipe.BINDINGS)
        for patch in recipe.patch_files():
            command = [self.python, "-m", "patch_ng", f"--directory={source}", "-p1", str(patch)]
            self._run(f"apply the patch {patch.name}", command)

    def compile(self, source: Path) -> Path:
        target = self.work / "built"
        install = self._pip("install", "-v", "--no-build-isolation", f"--target={target}")
        with progress_bar("Compiling SimGrid", 100, log_steps=10) as advance:

            def follow_make(line: str) -> None:
                if percent := re.search(r"\[ *(\d+)%\]", line):
                    advance(int(percent[1]))

            self._run("compile", [*install, str(source)], follow_make)
        trial = f"import sys; sys.path.insert(0, {str(target)!r}); import simgrid"
        self._run("import the module", [self.python, "-c", trial])
        shutil.copytree(recipe.PATCHES, target / "patches")  # the licence asks that they go along
        return target

    def _pip(self, command: str, *arguments: str) -> list[str]:
        return [self.python, "-m", "pip", command, "--no-deps", "--no-input", *arguments]

    def _run(
        self, step: str, command: list[str], follow: Callable[[str], None] = lambda line: None
    ) -> None:
        print("$", shlex.join(command), file=self.log)
        with _process_group() as group:
            process = subprocess.Popen(
                command,
                cwd=self.work,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                process_group=group,
            )
            for line in process.stdout or ():
                self.log.write(line)
                follow(line)
            process.communicate()
        if process.returncode:
            raise SimulationError(f"building SimGrid: could not {step}; see {self.log.name}")


@contextmanager
def _process_group() -> Iterator[int]:
    """A new process group, which is killed when the block ends or when this process dies.

    The group's leader is a shell that waits for our end of a pipe to close. So it acts even if we
    get SIGKILL, and no compiler is left running.
    """
    watch = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

"""What it takes to get a working SimGrid 4.1 module, and where the result is kept."""

import hashlib
import os
import sysconfig
from pathlib import Path

from simsched.common.errors import InputError

SIMGRID_VERSION = "4.1"
SDIST_SHA256 = "23ac24cb5b2467f1f051c992ec921b4a9f8f5ac2df16c489bd01bf1c44e6e817"

# SimGrid fails a static assertion in pybind11 3, and its setup.py needs setuptools' distutils.
BUILD_TOOLS = (
    "setuptools==80.9.0",
    "wheel==0.45.1",
    "packaging==25.0",
    "pybind11==2.13.6",
    "cmake>=3.25,<4",
    "cmeel-boost==1.90.0",
)

# Without an rpath the module cannot find the libsimgrid that lies beside it.
ENVIRONMENT = {"CXXFLAGS": "-g0 -O2", "LD_RUN_PATH": "$ORIGIN"}

# Unless it is told which Python, CMake picks the system's.
TOOLCHAIN = """\
set(enable_lto OFF CACHE BOOL "" FORCE)
set(enable_model-checking OFF CACHE BOOL "" FORCE)
set(enable_sthread OFF CACHE BOOL "" FORCE)
set(Python3_EXECUTABLE "{python}" CACHE FILEPATH "" FORCE)
set(Python3_ROOT_DIR "{python_root}" CACHE PATH "" FORCE)
set(Python3_INCLUDE_DIR "{python_headers}" CACHE PATH "" FORCE)
list(APPEND CMAKE_PREFIX_PATH "{boost}")
"""

# (file, regular expression, replacement)
PATCHES = (
    # Read-only properties ignore their call guard, keep the GIL across a simcall, and hang.
    (
        "src/bindings/python/simgrid_python.cpp",
        r"(&simgrid::s4u::Exec::get_remaining(?:_ratio)?),\s*"
        r"(py::call_guard<py::gil_scoped_release>\(\))",
        r"py::cpp_function(\1, \2)",
    ),
    # One compiler for each core of a shared login node would exhaust a user's memory quota.
    ("setup.py", r"os\.cpu_count\(\)", "min(8, len(os.sched_getaffinity(0)))"),
)


def simgrid_dir() -> Path:
    """The folder that holds, or will hold, the `simgrid` module for this Python."""
    if named := os.environ.get("SIMSCHED_SIMGRID_DIR"):
        folder = Path(named).expanduser().absolute()
        if not is_built(folder):
            raise InputError(
                f"SIMSCHED_SIMGRID_DIR: {folder} has no {_module_name()}; copy the folder that "
                "`simsched setup` prints under the same Python version, or unset the variable"
            )
        return folder

    from platformdirs import user_cache_path

    recipe = repr((SDIST_SHA256, BUILD_TOOLS, ENVIRONMENT, TOOLCHAIN, PATCHES))
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:8]
    abi_and_architecture = sysconfig.get_config_var("SOABI")
    return (
        user_cache_path("simsched") / f"simgrid-{SIMGRID_VERSION}-{digest}-{abi_and_architecture}"
    )


def is_built(folder: Path) -> bool:
    return (folder / _module_name()).is_file()


def _module_name() -> str:
    return f"simgrid{sysconfig.get_config_var('EXT_SUFFIX')}"

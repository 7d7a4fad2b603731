"""The libraries that only some commands need."""

import shlex
import sys
from importlib.util import find_spec

from simsched.base.errors import InputError

# For each extra of pyproject.toml, a module that it brings, and its requirement.
EXTRAS = {"dask": ("distributed", "dask[distributed]"), "tune": ("optuna", "optuna>=4")}


def require_extra(extra: str, needed_by: str) -> None:
    """The advice names the library, since no index has simsched, and the Python that lacks it."""
    module, requirement = EXTRAS[extra]
    if not find_spec(module):
        command = shlex.join([sys.executable, "-m", "pip", "install", requirement])
        raise InputError(f"{needed_by} needs simsched's extra [{extra}]; install it with {command}")

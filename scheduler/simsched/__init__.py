"""A scheduling simulator on SimGrid. What `__all__` lists is public, and nothing else."""

import lazy_loader

from simsched.base.processes import taking_turns as _taking_turns
from simsched.version import __version__ as __version__

# The names are in __init__.pyi. Each is imported at first use, so that commands start at once.
_import, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'simsched' has no attribute {name!r}")
    with _taking_turns():
        return _import(name)

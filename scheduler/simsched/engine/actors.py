"""Starting actors, within what the machine allows.

On x86-64 an actor is only a stack, which SimGrid switches to in user space. Elsewhere, and with
`--cfg contexts/factory:thread`, it is a thread.
"""

import mmap
import resource
from collections.abc import Callable
from typing import Any

import simgrid

from simsched.base.errors import SimulationError
from simsched.engine.child import ParentProcess

# The master runs users' rules, so it keeps SimGrid's 8 MiB stack and a guard page. Workers run only
# our own shallow code. Guard pages would limit them to 32,000, by Linux's count of memory mappings.
# So would stacks of 128 KiB, which malloc maps one by one, under Python 3.15.
WORKER_STACKS = ("contexts/stack-size:96", "contexts/guard-size:0")

_SPARE_BYTES = 32 * 2**20


class Actors:
    def __init__(self, parent: ParentProcess) -> None:
        self._parent = parent
        self._count = 0

    def start(self, name: str, simgrid_host: Any, body: Callable[[], object]) -> None:
        def run() -> None:
            try:
                body()
            except simgrid.ActorKilled:
                raise
            except BaseException as error:  # it would abort the process
                self._parent.finish(error)

        self._count += 1
        self._require_memory()
        try:
            simgrid_host.add_actor(name, run)
        except RuntimeError:
            raise self._too_many(
                "each is a thread here, and the system allows no more; raise `ulimit -u`, "
                "or the limit on your container's processes"
            ) from None

    def _require_memory(self) -> None:
        """SimGrid would abort if it could not allocate a stack, so find out first."""
        try:
            mmap.mmap(-1, _SPARE_BYTES, mmap.MAP_PRIVATE).close()
        except OSError:
            for flag, kind in (("-v", resource.RLIMIT_AS), ("-d", resource.RLIMIT_DATA)):
                limit = resource.getrlimit(kind)[0]
                if limit != resource.RLIM_INFINITY:
                    raise self._too_many(
                        f"their stacks fill the {limit // 2**20:,} MiB that `ulimit {flag}` "
                        "allows; raise it"
                    ) from None
            raise self._too_many("the system has no memory left for their stacks") from None

    def _too_many(self, cause: str) -> SimulationError:
        return SimulationError(
            f"cannot run {self._count:,} actors, one for each job, task or transfer under way: "
            f"{cause}"
        )

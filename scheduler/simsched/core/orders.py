"""What a master can tell the workers, and what they answer. Nothing here imports SimGrid."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from simsched.platform.model import Host

if TYPE_CHECKING:
    from simsched.engine.worker import Worker

Inputs = Sequence[tuple[Host, float]]  # for each, the host that has it and its size in bytes


class Order(msgspec.Struct, eq=False, gc=False):
    """Work for a worker on this host. It lasts until SimGrid ends it, or the master stops it."""

    host: Host

    def perform(self, worker: "Worker") -> float:
        """Do the work in the worker's actor, and return the time at which it ended."""
        raise NotImplementedError

    def sure_end(self) -> float:
        """When it will end, or infinity if only SimGrid can tell."""
        return math.inf


class Compute(Order):
    """One exec, of the work that a core at its nominal speed does from `start` to `end`.

    Work is counted up to an exact time so that the rounding of SimGrid's clock does not add up.
    """

    start: float
    end: float
    shares_cores: bool = False  # whether the host may have more execs than cores

    def perform(self, worker: "Worker") -> float:
        worker.compute(max(0, self.end - worker.world.now()) * self.host.speed)
        return worker.world.exact_time(self.end)

    def sure_end(self) -> float:
        may_lag = self.shares_cores or self.host.speed_profile
        return math.inf if may_lag and self.end > self.start else self.end


class Transfer(Order):
    """Bring these inputs to the host, all at once."""

    inputs: Inputs

    def perform(self, worker: "Worker") -> float:
        worker.fetch(self.inputs)
        return worker.world.exact_time()


class Stop(msgspec.Struct, gc=False):
    """End an order at once. It is not reported."""

    order: Order


class Report(msgspec.Struct, gc=False):
    order: Order
    finish: float


Command = Order | Stop

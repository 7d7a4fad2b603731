"""Which ready task goes first: the one with the lowest key."""

from typing import Any

from numpy.typing import NDArray

from simsched import OrderView, Tasks


class Longest:
    fixed_keys = True

    def order(self, tasks: Tasks, view: OrderView) -> NDArray[Any]:
        return -tasks.flops_per_core


class UpwardRank:
    fixed_keys = True

    def order(self, tasks: Tasks, view: OrderView) -> NDArray[Any]:
        return -tasks.rank

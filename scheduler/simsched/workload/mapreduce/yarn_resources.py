"""Amounts of memory and vcores in YARN's allocation file, as numbers of slots."""

import math
import re
from typing import NamedTuple

from simsched.base.errors import InputError

CONTAINER_MB = 1024  # with one vcore, Hadoop's default for a map or a reduce

_NUMBER = r"(\d+(?:\.\d*)?)\s*(%?)"
_AMOUNT_FIRST = re.compile(rf"{_NUMBER}\s*(mb|memory|vcores|cpu)\b")  # 2048 mb, or 50% cpu
_NAME_FIRST = re.compile(rf"(memory-mb|vcores)\s*=\s*{_NUMBER}\s*(?=,|$)")


class Containers(NamedTuple):
    """How many each resource would hold. It is None if it is not stated."""

    by_memory: float | None = None
    by_vcores: float | None = None

    @property
    def most(self) -> float:
        """A container needs room in both."""
        stated = [math.floor(count) for count in self if count is not None]
        return min(stated, default=math.inf)


def containers(text: str, slots: int) -> Containers:
    """A percentage is of the cluster's `slots`."""
    text = text.lower()
    if whole := re.fullmatch(r"(\d+(?:\.\d*)?)\s*%", text):
        return Containers(float(whole[1]) * slots / 100, float(whole[1]) * slots / 100)
    parts = [(name, amount, percent) for amount, percent, name in _AMOUNT_FIRST.findall(text)]
    parts += _NAME_FIRST.findall(text)
    if not parts or len(parts) < len(re.findall(r"[\d.]+", text)):
        raise InputError(f"cannot read {text!r}; expected a form such as 4096 mb, 4 vcores")
    counts = {}
    for name, amount, percent in parts:
        is_memory = name not in ("vcores", "cpu")
        if percent:
            counts[is_memory] = float(amount) * slots / 100
        else:
            counts[is_memory] = float(amount) / (CONTAINER_MB if is_memory else 1)
    return Containers(counts.get(True), counts.get(False))

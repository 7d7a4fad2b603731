"""What a run lends to rules: `simsched.log`, and random generators that repeat with its seed."""

import random
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from simsched.base.tables import Column

LogRow = dict[str, float | str]

# Only a simulation's own process sets these, and it runs one simulation.
_clock: Callable[[], float] | None = None
_rows: list[LogRow] = []


def log(**columns: object) -> None:
    """Add a row to the result's table `log`, with the simulated `time` in front.

    Call it from a rule. It does nothing while no simulation runs.
    """
    if _clock:
        cells = {name: _cell(value) for name, value in columns.items() if value is not None}
        _rows.append({"time": _clock(), **cells})


def start_logging(clock: Callable[[], float]) -> list[LogRow]:
    """Returns the list to which the rows will go."""
    global _clock
    _clock = clock
    return _rows


def log_table(rows: list[LogRow]) -> dict[str, Column]:
    """A column holds numbers if all its cells do, and otherwise text."""
    table = {}
    for name in {name: None for row in rows for name in row}:
        if any(isinstance(row.get(name), str) for row in rows):
            table[name] = np.array([str(row.get(name, "")) for row in rows], object)
        else:
            table[name] = np.array([row.get(name, np.nan) for row in rows], float)
    return table


def _cell(value: object) -> float | str:
    return float(value) if isinstance(value, Real | np.bool_) else str(value)


class _RunsGenerator(np.random.Generator):
    def __reduce__(self) -> Any:
        """A rule that is sent to another process must use that process's generator, not a copy."""
        return "rng"


rng: np.random.Generator = _RunsGenerator(np.random.PCG64(0))


def seed_for_loading(seed: int) -> None:
    """For a rule's module and constructor. They must not repeat the run's first draws."""
    random.seed(f"loading {seed}")
    np.random.seed([seed % 2**32, 1])
    rng.bit_generator.state = np.random.PCG64([seed, 2, 1]).state


def seed_for_running(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    rng.bit_generator.state = _state_for_running(seed)


def has_been_drawn_from(seed: int) -> bool:
    """Whether a rule has used `rng` since the run began."""
    return bool(rng.bit_generator.state != _state_for_running(seed))


def _state_for_running(seed: int) -> Any:
    return np.random.PCG64([seed, 2]).state

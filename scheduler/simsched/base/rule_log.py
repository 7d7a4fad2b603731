"""Rows that a user's rule logs during a run, and that come back as the table `log`."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from simsched.base.columns import Column

Row = dict[str, float | str]

# Only a simulation's own process sets these, and it runs one simulation.
_clock: Callable[[], float] | None = None
_rows: list[Row] = []


def log(**columns: object) -> None:
    """Add a row to the result's table `log`, with the simulated `time` in front.

    Call it from a rule. It does nothing while no simulation runs.
    """
    if _clock:
        cells = {name: _cell(value) for name, value in columns.items() if value is not None}
        _rows.append({"time": _clock(), **cells})


def start_logging(clock: Callable[[], float]) -> list[Row]:
    """Returns the list to which the rows will go."""
    global _clock
    _clock = clock
    return _rows


def log_table(rows: list[Row]) -> dict[str, Column]:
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

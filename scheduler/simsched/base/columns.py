"""Columns of numbers or text, with a row for each host, job or attempt."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Ints = NDArray[np.int64]


def read_only(column: Column) -> Column:
    view = column.view()
    view.flags.writeable = False
    return view


def mean(values: Column) -> float | None:
    return float(values.mean()) if len(values) else None

"""Tables as the CSV files of a result's folder."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import InputError
from simsched.base.tables import DTYPES, Table, row_count, text

_ROWS_AT_ONCE = 20_000
# A spreadsheet would take these for the start of a formula. The quote itself is escaped too.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_table(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        for first in range(0, row_count(table), _ROWS_AT_ONCE):
            columns = [_cells(column[first : first + _ROWS_AT_ONCE]) for column in table.values()]
            writer.writerows(zip(*columns, strict=True))


def _cells(column: Column) -> list[Any]:
    """A whole number is written with no point, and NaN as an empty cell."""
    if column.dtype.kind in "OU":
        texts = column.tolist()
        escaped = {text: f"'{text}" for text in set(texts) if text.startswith(_FORMULA_STARTS)}
        return list(map(escaped.get, texts, texts))
    if column.dtype.kind != "f":
        return list(column.astype(np.int64).tolist())
    cells = column.astype(object)
    whole = (np.abs(column) < 2**53) & (column == np.floor(column))
    cells[whole] = column[whole].astype(np.int64)
    cells[np.isnan(column)] = ""
    return list(cells.tolist())


def read_table(path: Path, types: Mapping[str, str]) -> Table:
    csv.field_size_limit(2**31 - 1)
    try:
        content = path.read_bytes().decode("utf-8-sig")
        header, *rows = (row for row in csv.reader(io.StringIO(content, newline="")) if row)
        columns = dict(zip(header, zip(*rows, strict=True), strict=bool(rows)))
        if missing := [name for name in types if name not in header]:
            raise ValueError(f"it has no column {missing[0]}")
        return {name: _column(columns.get(name, ()), kind) for name, kind in types.items()}
    except (OSError, ValueError, KeyError, csv.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: not as simsched wrote it ({cause}); run again") from None


def _column(cells: Sequence[str], kind: str) -> Column:
    if kind == "text":
        return text(cell.removeprefix("'") for cell in cells)
    numbers = np.array([cell or "nan" for cell in cells], np.float64)
    if kind == "integer" and (numbers % 1 != 0).any():
        raise ValueError("a column of whole numbers holds something else")
    return numbers.astype(DTYPES[kind])

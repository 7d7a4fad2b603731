"""Tables of numpy columns, and their CSV form."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from simsched.common.columns import Column
from simsched.common.errors import InputError

Table = dict[str, Column]
Record = dict[str, Any]  # one row

_ROWS_AT_ONCE = 20_000
# A spreadsheet would take these for the start of a formula. The quote itself is escaped too.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_NEEDS_CSV_QUOTES = re.compile(r'[,"\r\n]')
_TYPES = {"text": object, "integer": np.int64, "number": np.float64}


def text(values: Iterable[str]) -> Column:
    return np.array(list(values), object)


def from_rows(types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    pairs = zip(types.items(), columns, strict=True)
    return {name: np.array(column, _TYPES[kind]) for (name, kind), column in pairs}


def as_rows(table: Table) -> list[Record]:
    columns = (column.tolist() for column in table.values())
    return [dict(zip(table, cells, strict=True)) for cells in zip(*columns, strict=True)]


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


def select(table: Table, rows: Column) -> Table:
    if rows.dtype == bool and rows.all():
        return dict(table)
    return {name: column[rows] for name, column in table.items()}


def column_types(table: Table) -> dict[str, str]:
    names = {"O": "text", "U": "text", "f": "number"}
    return {name: names.get(column.dtype.kind, "integer") for name, column in table.items()}


def write_table(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        is_text = [kind == "text" for kind in column_types(table).values()]
        for first in range(0, row_count(table), _ROWS_AT_ONCE):
            columns = [_cells(column[first : first + _ROWS_AT_ONCE]) for column in table.values()]
            rows = zip(*columns, strict=True)
            if _NEEDS_CSV_QUOTES.search("".join(map("".join, compress(columns, is_text)))):
                writer.writerows(rows)
            else:  # the same text, in half the time
                file.write("\n".join(map(",".join, rows)) + "\n")


def _cells(column: Column) -> list[str]:
    if column.dtype.kind in "OU":
        texts: list[str] = column.tolist()
        if {text[:1] for text in set(texts)}.isdisjoint(_FORMULA_STARTS):
            return texts
        return [f"'{text}" if text.startswith(_FORMULA_STARTS) else text for text in texts]
    if column.dtype.kind != "f":
        return _digits(column.astype(np.int64))
    exact = np.abs(column) < 2**53
    whole = exact & (column == np.floor(column))
    if whole.all():
        return _digits(column.astype(np.int64))
    decimal = exact & ~whole & (np.abs(column) >= 1e-4)
    with_exponent = ~(whole | decimal | np.isnan(column))
    cells = np.full(len(column), "", object)
    cells[whole] = _digits(column[whole].astype(np.int64))
    cells[decimal] = _digits(column[decimal])
    cells[with_exponent] = list(map(str, column[with_exponent].tolist()))
    return list(cells.tolist())


def _digits(numbers: Column) -> list[str]:
    """What `str` gives for numbers with no exponent, several times sooner."""
    return msgspec.json.encode(numbers.tolist()).decode()[1:-1].split(",")[: len(numbers)]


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
    return numbers.astype(_TYPES[kind])

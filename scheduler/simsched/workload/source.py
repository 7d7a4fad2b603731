"""What a workload can be: a file, a generator such as `bag:tasks=500`, or a table in memory."""

import csv
import inspect
import io
import json
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from simsched.base.errors import InputError, choices_hint, located
from simsched.base.rules import Spec
from simsched.files.disk import PathLike, write_text
from simsched.options.declare import file
from simsched.options.generate import GeneratorOptions

G = TypeVar("G", bound=GeneratorOptions)

_Rows = list[dict[Any, Any]]


def is_generator(workload: PathLike, generators: Collection[str]) -> bool:
    return os.fspath(workload).partition(":")[0] in generators


def workload_file(workload: PathLike, generators: Collection[str]) -> Path | None:
    """The file that `workload` names, or None if it names a generator."""
    path = file(workload)
    name, colon, _ = os.fspath(workload).partition(":")
    if path.is_file() or not (name in generators or (colon and name.isalpha())):
        return path
    if name not in generators:
        raise InputError(f"{workload}: no such file or generator; {choices_hint(name, generators)}")
    return None


def generator_options(workload: PathLike, options: type[G], seed: int, **defaults: object) -> G:
    given = given_parameters(workload, options)
    with located(workload):
        return options.of({"seed": seed} | defaults | given)


def given_parameters(workload: PathLike, options: type[GeneratorOptions]) -> dict[str, str]:
    spec = Spec.parse(os.fspath(workload))
    keys = list(inspect.get_annotations(options))  # its own, without those it inherits
    if len(spec.positional) > len(keys):
        raise InputError(f"{workload}: too many values; expected at most {', '.join(keys)}")
    return dict(zip(keys, spec.positional, strict=False)) | spec.named


def is_table(workload: object) -> bool:
    """A DataFrame, a dict of columns, or a list with a dict for each row."""
    if isinstance(workload, list | tuple):
        return all(isinstance(row, Mapping) for row in workload)
    return isinstance(workload, Mapping) or hasattr(workload, "columns")


@contextmanager
def as_file(workload: Any) -> Iterator[PathLike]:
    """A table is saved as a file, and read like any other. Errors name its row, and no file."""
    if not is_table(workload):
        yield workload
        return
    with tempfile.TemporaryDirectory(prefix="simsched-") as folder:
        path = _save(_rows_of(workload), Path(folder))
        try:
            yield path
        except InputError as error:
            raise InputError(_with_rows_for_lines(str(error), path)) from None


def _rows_of(table: Any) -> _Rows:
    if hasattr(table, "columns"):
        has_named_index = any(getattr(getattr(table, "index", None), "names", ()))
        frame = table.reset_index() if has_named_index else table
        table = {name: frame[name] for name in frame.columns}
    if isinstance(table, Mapping):
        table = _transposed(table)
    rows = [_stated_cells(row) for row in table]
    if not rows:
        raise InputError("the workload has no rows; give a row for each job or task")
    if {} in rows:
        raise InputError(f"the workload, row {rows.index({})} (from 0): it is empty; drop it")
    return rows


def _transposed(columns: Mapping[Any, Any]) -> _Rows:
    if all(isinstance(column, Mapping) for column in columns.values()):  # as `to_dict()` gives
        index = {key: None for column in columns.values() for key in column}
        return [{name: column.get(key) for name, column in columns.items()} for key in index]
    are_lists = all(
        hasattr(c, "__len__") and not isinstance(c, str | Mapping) for c in columns.values()
    )
    if not are_lists or len(set(map(len, columns.values()))) > 1:
        raise InputError(
            "the workload's columns are not lists of one length; "
            "give a DataFrame, or a list with a dict for each job or task"
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _stated_cells(row: Mapping[Any, Any]) -> dict[Any, Any]:
    cells = {name: _plain(value) for name, value in row.items()}
    return {name: cell for name, cell in cells.items() if cell is not None}


def _plain(value: Any) -> Any:
    """The value as JSON holds it. Each way in which numpy and pandas say "missing" gives None."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | np.ndarray):
        return [_plain(item) for item in (sorted(value) if isinstance(value, set) else value)]
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return None
    if isinstance(value, timedelta | np.timedelta64):
        return _plain(value / np.timedelta64(1, "s"))
    if isinstance(value, float | np.floating):  # a column of ids with a gap holds floats
        return int(value) if float(value).is_integer() else float(value)
    if isinstance(value, int | np.integer):
        return int(value)
    return str(value)


def _save(rows: _Rows, folder: Path) -> Path:
    """Rows with nested parts are tasks as our JSON has them. Others are the lines of a CSV file."""
    if not any(row.keys() & {"flops", "implementations"} for row in rows):
        rows = list(map(_with_labels_as_cells, rows))
    parts = (cell for row in rows for name, cell in row.items() if name != "after" or cell)
    if any(map(_is_nested, parts)):
        write_text(path := folder / "table.json", json.dumps({"tasks": rows}))
        return path
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows({name: _as_cell(value) for name, value in row.items()} for row in rows)
    write_text(path := folder / "table.csv", text.getvalue())
    return path


def _with_labels_as_cells(job: dict[Any, Any]) -> dict[Any, Any]:
    """A job may give its labels as a task does, in a dict of their own."""
    if not isinstance(job.get("labels"), dict):
        return job
    own = {name: cell for name, cell in job.items() if name != "labels"}
    return {**job["labels"], **own}


def _is_nested(cell: Any) -> bool:
    return any(isinstance(part, dict) for part in (cell if isinstance(cell, list) else [cell]))


def _as_cell(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | dict) else value


def _with_rows_for_lines(message: str, path: Path) -> str:
    def row(line: re.Match[str]) -> str:
        return f"the workload, row {int(line[1]) - 2} (from 0)"

    message = re.sub(rf"{re.escape(str(path))}, line (\d+)", row, message)
    return message.replace(str(path), "the workload")

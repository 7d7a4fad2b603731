"""Splitting sacct's output into rows and fields.

sacct quotes nothing, so a job's name or command can hold the separator, or a line break.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, islice
from pathlib import Path
from typing import NamedTuple

from simsched.base.errors import InputError
from simsched.files.csvfile import key

_COMMENTS = {"comment", "admincomment", "systemcomment", "extra"}
_FREE_TEXT = {"jobname", "constraints", "submitline", "workdir", "stdout", "stderr", *_COMMENTS}
_LISTS = {"alloctres", "reqtres", "nodelist", "allocgres", "reqgres", "flags"}  # with commas
_NEEDED = (
    ("JobID", "JobIDRaw"),
    ("Submit",),
    ("Elapsed", "ElapsedRaw", "End"),
    ("NCPUS", "AllocCPUS", "ReqCPUS", "AllocTRES", "ReqTRES"),
)
_MOST_READINGS = 500
# What the cells of some columns look like. A reading that has split a row wrongly breaks some.
_COLUMNS_OF_FORM = {
    r"\d[\w.+\[\]%,:-]*": ["jobid", "jobidraw"],
    r"\d.*\d|Unknown|None|NA": ["submit", "eligible", "start", "end"],
    r"[\d:.-]+|INVALID": ["elapsed", "elapsedraw", "suspended"],
    r"[\d:.-]+|[A-Z]\w*|": ["timelimit", "timelimitraw"],
    r"[\d.]*[KMG]?": ["ncpus", "alloccpus", "reqcpus", "nnodes", "priority"],
    r"[^\s:]*": ["user", "group", "account", "partition", "qos", "reservation"],
    r"([^\s,=]+=[^\s,=]+,?)*": ["alloctres", "reqtres"],
    r"[A-Z_]+\+?( by \d+)?": ["state"],
    r"\d+:\d+": ["exitcode"],
    r"\S*": ["constraints"],
    r"(?s)(\S*/)?(sbatch|salloc|srun)\b.*|": ["submitline"],
    r"(?s)/.*|": ["workdir"],
}
_FORMS = {column: form for form, columns in _COLUMNS_OF_FORM.items() for column in columns}
_OF_EVERY_JOB = ("jobid", "jobidraw", "submit", "elapsed", "elapsedraw")


class Header:
    def __init__(self, headings: Sequence[str], separator: str, place: str) -> None:
        self.headings = [heading.strip() for heading in headings]
        self.names = list(map(key, headings))
        self.separator = separator
        can_hold = _FREE_TEXT | _LISTS if separator == "," else _FREE_TEXT
        self.holders = [place for place, name in enumerate(self.names) if name in can_hold]
        for choices in _NEEDED:
            if not any(key(choice) in self.names for choice in choices):
                raise InputError(
                    f"{place}: no column {' or '.join(choices)}; add it to sacct's --format"
                )


class SacctRow(NamedTuple):
    line: int
    header: Header
    cells: list[str]

    def likeliest_readings(self) -> list[dict[str, str]]:
        """Those in which the fewest cells have the wrong form for their column."""
        readings = self._readings()
        if len(readings) == 1:
            return readings
        misfits = [sum(not _fits(*pair) for pair in cells.items()) for cells in readings]
        return [each for each, n in zip(readings, misfits, strict=True) if n == min(misfits)]

    def _readings(self) -> list[dict[str, str]]:
        """Each way to give the cells to the columns. There is one, unless text holds separators."""
        names = self.header.names
        holders = self.header.holders
        extra = len(self.cells) - len(names)
        if extra < 0 or (extra and not holders):
            raise InputError(
                f"{len(self.cells)} fields for {len(names)} columns; "
                "delete the row if it is cut short, or run sacct --parsable2 again"
            )
        shares = list(islice(combinations_with_replacement(holders, extra), _MOST_READINGS))
        if len(shares) == _MOST_READINGS:
            raise unclear(self.header)
        return [self._reading(share) for share in shares]

    def _reading(self, holders: Sequence[int]) -> dict[str, str]:
        """Each holder is the place of a column that takes one more cell, from left to right."""
        cells = list(self.cells)
        for place in holders:
            cells[place : place + 2] = [self.header.separator.join(cells[place : place + 2])]
        return dict(zip(self.header.names, map(str.strip, cells), strict=True))


def _fits(column: str, cell: str) -> bool:
    return column not in _FORMS or bool(re.fullmatch(_FORMS[column], cell.strip()))


def unclear(header: Header) -> InputError:
    return InputError(
        f"a field holds a {header.separator!r}, and it is unclear which; run sacct again "
        "with --parsable2 --delimiter=$'\\t'"
    )


def records(path: Path, text: str, columns: Sequence[str] | None) -> Iterator[SacctRow]:
    header = _given_header(columns, text) if columns else None
    record = None
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip("|,;\t "):
            continue
        if headings := _headings(line):
            header = Header(*headings, f"{path}, line {number}")
        elif header is None or (line.startswith("#") and not _is_incomplete(record)):
            continue  # a title or a comment
        elif record and _continues(record, cells := _cells(line, header)):
            record.cells[-1:] = f"{record.cells[-1]}\n{cells[0]}", *cells[1:]
        else:
            if record:
                yield record
            record = SacctRow(number, header, _cells(line, header))
    if header is None:
        raise InputError(
            f"{path}: no header row; name the columns, as in --columns JobID,Submit,..."
        )
    if record:
        yield record


def _cells(line: str, header: Header) -> list[str]:
    """A name or a command may begin with a quote that sacct did not put there."""
    cells = line.split(header.separator)
    is_saccts_own = header.separator == "\t" and not re.search(r'(^|\t)"[^\t]*"(\t|$)', line)
    return cells if is_saccts_own else _split(line, header.separator)


def _split(line: str, separator: str) -> list[str]:
    """Bars come from sacct itself. Anything else may come from a spreadsheet, with quotes."""
    if separator == "|" and not line.startswith('"'):
        return line.split("|")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _separator(line: str) -> str:
    if "|" in line:  # with tabs between the fields, a command can still hold bars
        return max("|\t", key=line.count)
    return max("\t;,", key=line.count)


def _headings(line: str) -> tuple[list[str], str] | None:
    if re.search(r"\d\d", line):  # every job has a time
        return None
    cells = _split(line, separator := _separator(line))
    names = set(map(key, cells))
    is_header = sum(any(key(name) in names for name in choices) for choices in _NEEDED) >= 2
    return (cells, separator) if is_header else None


def _given_header(columns: Sequence[str], text: str) -> Header:
    lines = [line for line in text[:100_000].split("\n")[:20] if re.search(r"\d\d", line)]
    separator = _separator("".join(lines))
    # `sacct --parsable` ends each row with a separator.
    if all(line.endswith(separator) and line.count(separator) >= len(columns) for line in lines):
        columns = [*columns, ""]
    return Header(columns, separator, "--columns")


def _is_incomplete(record: SacctRow | None) -> bool:
    return record is not None and len(record.cells) < len(record.header.names)


def _continues(record: SacctRow, cells: list[str]) -> bool:
    """Whether these cells are the rest of a field of free text that holds a line break."""
    names = record.header.names
    if len(cells) >= len(names) or (len(cells) > 1 and _begins_a_row(names, cells)):
        return _is_incomplete(record) and len(record.cells) == 1 and names[0] in _FREE_TEXT
    return names[min(len(record.cells), len(names)) - 1] in _FREE_TEXT


def _begins_a_row(names: list[str], cells: list[str]) -> bool:
    telling = [pair for pair in zip(names, cells, strict=False) if pair[0] in _OF_EVERY_JOB]
    return bool(telling) and all(_fits(*pair) for pair in telling)

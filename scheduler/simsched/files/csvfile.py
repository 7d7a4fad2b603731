"""Reading tables as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from simsched.base import units
from simsched.base.errors import InputError, listing
from simsched.base.notes import note, note_labels, note_unused
from simsched.files.dates import Calendar

T = TypeVar("T")

# What R, pandas, spreadsheets and databases write for an empty cell.
NOT_AVAILABLE = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL"])

_OWN_NAMES = ("id", "name")  # a row cannot lack these, so there NA is a name
_MOST_TITLE_LINES = 30
_DECIMAL = re.compile(r"[-+]?\d+([.,])\d+(?:[eE][-+]?\d+)?\s*[A-Za-z]*")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}\s*[A-Za-z]*")
_GROUPED = re.compile(r"\d{1,3}(([.,]\d{3}){2,}|([\s']\d{3})+([.,]\d+)?|[.,]\d{3}[.,]\d+)")
_WHOLE_AS_A_FLOAT = re.compile(r"(\d+)[.,]0+")
_TOTALS = ("total", "totals", "subtotal", "grandtotal")


class Sheet:
    """A table with a header row."""

    def __init__(
        self,
        path: Path,
        text: str,
        columns: Mapping[str, Sequence[str]],
        required: Sequence[str],
        blanks: Collection[str] = (),
        remedy: str = "",
    ) -> None:
        """`columns` gives each column's other names. A cell that is one of `blanks` is empty.

        `remedy` replaces the usual advice on a wrong header, for a table that a program writes.
        """
        self.path = path
        self.blanks = blanks
        self.calendar = Calendar(text)
        self._text = text
        self._names = {key(alias): name for name in columns for alias in (name, *columns[name])}
        self._header_line, self.delimiter, self._header = self._find_header(required, remedy)
        self.positions: dict[str, int] = {}
        for position, cell in enumerate(self._header):
            name = self._names.get(key(cell))
            if name and self.positions.setdefault(name, position) != position:
                first = self._header[self.positions[name]]
                cause = f"columns {first!r} and {cell!r} both give {name}"
                raise InputError(f"{path}: {cause}; {remedy or 'keep one'}")

    def note_unknown_columns(self) -> None:
        note_unused(self.path, "columns", self._unknown_columns())

    def labels(
        self, hidden: Collection[str] = (), used: Collection[str] = ()
    ) -> Callable[["Row"], dict[str, float | str]]:
        """What gives a row's cells under the unknown headings: numbers, if a whole column is.

        The `hidden` columns are not used at all. The `used` ones serve more than users' rules.
        """
        hidden_keys = set(map(key, hidden))
        unknown = self._unknown_columns()
        positions = {name: at for name, at in unknown.items() if key(name) not in hidden_keys}
        unused = (heading for heading in self._header if key(heading) in hidden_keys)
        note_unused(self.path, "columns", unused)
        note_labels(self.path, "columns", (name for name in positions if key(name) not in used))
        values = self._values_under(positions.values())
        return lambda row: {
            name: values[position][row.cells[position]]
            for name, position in positions.items()
            if row.cells[position] in values[position]
        }

    def _unknown_columns(self) -> dict[str, int]:
        cells = enumerate(self._header)
        return {cell: position for position, cell in cells if cell and key(cell) not in self._names}

    def _values_under(self, positions: Collection[int]) -> dict[int, Mapping[str, float | str]]:
        """For each of these columns, the value of every cell that is not empty."""
        if not positions:
            return {}
        cells: dict[int, set[str]] = {position: set() for position in positions}
        for row in self:
            for position in positions:
                cells[position].add(row.cells[position])
        return {at: self._numbers_or_text(cells[at] - {"", *self.blanks}) for at in positions}

    def _numbers_or_text(self, cells: set[str]) -> Mapping[str, float | str]:
        try:
            return {cell: self._number_in_a_label(cell) for cell in cells}
        except InputError:
            return {cell: cell for cell in cells}

    def _number_in_a_label(self, cell: str) -> float:
        if cell.lower().lstrip("+-") in ("inf", "infinity"):
            return -math.inf if cell.startswith("-") else math.inf
        if "," in cell and "," not in self._decimal_marks:
            raise InputError(f"{cell!r} is a list")
        return units.signed(units.number)(self.plain_number(cell))

    def __iter__(self) -> Iterator["Row"]:
        width = len(self._header)
        for line, cells in self._records():
            if any(cells[width:]):
                raise InputError(
                    f"{self.path}, line {line}: {len(cells)} cells under {width} headings; "
                    f"put quotes around a cell that holds {self.delimiter!r}"
                )
            row = Row(self, line, cells + [""] * (width - len(cells)))
            if key(cells[0]) in _TOTALS:
                raise row.fault(f"{cells[0]!r} looks like a row of totals; delete or rename it")
            yield row

    def plain_number(self, cell: str) -> str:
        """The cell with a decimal point in place of any decimal comma."""
        if _MAYBE_THOUSANDS.fullmatch(cell):
            mark = "," if "," in cell else "."
            if self._decimal_marks != {mark}:
                whole, decimal = cell.replace(mark, ""), re.sub(r"[.,](\d+)", r".\g<1>0", cell)
                raise InputError(
                    f"{cell!r} may be decimals or thousands; write {decimal} or {whole}, "
                    "and save numbers with decimal points and no thousands separators"
                )
        if _GROUPED.fullmatch(cell):
            raise InputError(f"cannot read {cell!r}; remove the thousands separators")
        return cell.replace(",", ".") if "," in cell and _DECIMAL.fullmatch(cell) else cell

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the numbers that leave no doubt, or else the usual one for the delimiter.

        An unknown column proves nothing: its 0,1 may be a list, and its 2.5 a version.
        """
        telling = {at for name, at in self.positions.items() if name not in (*_OWN_NAMES, "after")}
        shown = {
            decimal[1]
            for _, cells in self._records()
            for position, cell in enumerate(cells)
            if position in telling
            and (decimal := _DECIMAL.fullmatch(cell))
            and not _MAYBE_THOUSANDS.fullmatch(cell)
        }
        return shown or {"," if self.delimiter == ";" else "."}

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines = islice(io.StringIO(self._text, newline=""), self._header_line, None)
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = self._header_line + 1
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                is_comment = cells and cells[0].startswith("#") and not any(cells[1:])
                if any(cells) and cells != self._header and not is_comment:
                    yield line, cells
                line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.path}, line {line}: {error}; check its quotes") from None

    def _find_header(self, required: Sequence[str], remedy: str) -> tuple[int, str, list[str]]:
        """The first line that names every required column. What stands above it is a title."""
        closest: set[str | None] = set()
        lines = islice(io.StringIO(self._text, newline=""), _MOST_TITLE_LINES)
        for number, line in enumerate(lines, 1):
            try:
                delimiter = csv.Sniffer().sniff(line[:4096].replace('"', ""), ",;\t|").delimiter
            except csv.Error:  # one column
                delimiter = ","
            cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
            named = {self._names.get(key(cell)) for cell in cells}
            if named.issuperset(required):
                header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                return number, delimiter, [cell.strip() for cell in header]
            closest = max(closest, named & set(required), key=len)
        missing = next(name for name in required if name not in closest)
        remedy = remedy or f"expected a header row with {', '.join(required)}"
        raise InputError(f"{self.path}: no column {missing!r}; {remedy}")


class Row:
    def __init__(self, sheet: Sheet, line: int, cells: list[str]) -> None:
        self._sheet = sheet
        self.cells = cells
        self.line = line

    def has(self, name: str) -> bool:
        """Whether its table has this column."""
        return name in self._sheet.positions

    def text(self, name: str) -> str:
        position = self._sheet.positions.get(name)
        if position is None:
            return ""
        cell = self.cells[position]
        return "" if cell in self._sheet.blanks and name not in _OWN_NAMES else cell

    def label(self, name: str) -> str:
        """A name. A tool that took the column for floats writes 3 as 3.0."""
        cell = self.text(name).removeprefix("'")
        whole = _WHOLE_AS_A_FLOAT.fullmatch(cell)
        return whole[1] if whole else cell

    def names(self, name: str, known: set[str]) -> list[str]:
        """They are separated by commas, semicolons or spaces, but a known one may have spaces."""
        position = self._sheet.positions.get(name)
        written = "" if position is None else self.cells[position]
        cell = written if written in known else self.label(name)
        parts = [cell] if cell in known else map(str.strip, re.split("[,;]", cell))
        return [n for part in parts for n in ([part] if part in known else part.split()) if n]

    def value(self, name: str, convert: Callable[[str], T], default: T | None = None) -> T:
        """A number or a quantity. An empty cell is the default, if there is one."""
        if not (cell := self.text(name)):
            if default is None:
                raise self.fault(f"{name} is empty; fill it in")
            return default
        try:
            return convert(cell if cell.isdigit() else self._sheet.plain_number(cell))
        except InputError as error:
            raise self.fault(f"{name}: {error}") from None

    def moment(self, name: str) -> float:
        """Seconds, which may be negative, or a date."""
        return self.value(name, units.signed(self._sheet.calendar.moment))

    def fault(self, message: str) -> InputError:
        return InputError(f"{self._sheet.path}, line {self.line}: {message}")


def count_lines(data: bytes) -> int:
    """All but the comments and a header. It is fast, so that a huge file is refused at once."""
    has_header = not data[:1].isdigit()
    is_unended = not data.endswith(b"\n")
    return data.count(b"\n") + is_unended - has_header - data.count(b"\n;") - data.count(b"\n#")


def note_lookalikes(path: Path, what: str, names: Iterable[str]) -> None:
    """Names count as they are typed, so a slip makes one user or pool into two."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    if alike := [" and ".join(map(repr, same)) for same in spellings.values() if len(same) > 1]:
        note(f"these {what} look alike, but count as different ones: {listing(alike)}.", path)


def key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())

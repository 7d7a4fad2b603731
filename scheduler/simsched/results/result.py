"""A result, in memory and in its folder."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simsched.base.errors import InputError, choices_hint, located
from simsched.base.notes import inert_options_so_far, notes_so_far
from simsched.base.private_paths import flag_without_folders, prose_without_folders, without_folders
from simsched.base.processes import taking_turns
from simsched.base.tables import Record, Table, as_rows, column_types, row_count
from simsched.files.disk import Fingerprint, PathLike
from simsched.options.declare import OneOf, file
from simsched.results.csv_tables import read_table, write_table
from simsched.results.folder import SUMMARY, read_summary, replacing
from simsched.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The metrics and tables of a run. Each table is also an attribute, as in `result.jobs`."""

    summary: dict[str, Any]
    tables: dict[str, Table] = field(default_factory=dict)
    is_whole: bool = True  # and not loaded with only some of its tables
    _sources: tuple[Path, ...] = ()  # the files that its run read, which nothing may replace

    @property
    def kind(self) -> str:
        return str(self.summary["kind"])

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.summary["metrics"])

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.summary["options"])

    @property
    def skipped(self) -> dict[str, int]:
        return dict(self.summary["skipped"])

    def __getattr__(self, name: str) -> Table:
        tables: dict[str, Table] = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"the result has no table {name!r}; {choices_hint(name, tables)}")
        return tables[name]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {row_count(table)} rows" for name, table in self.tables.items())
        return f"<Result of {self.kind}; {sizes}>"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @taking_turns()
    def _repr_html_(self) -> str | None:
        from simsched.report.page import notebook_view

        return notebook_view(self) if self.is_whole else None

    @taking_turns()
    def report(
        self, out: PathLike = ".", *, figures: str | None = None, force: bool = False
    ) -> Path:
        """Write the HTML page to this file, or to report.html in this folder, and return its path.

        With `figures` as "png", "pdf" or "svg", each chart also goes to figures/ beside it.
        A file that simsched did not write is replaced only with `force`.
        """
        from simsched.report.page import write_report

        if not self.is_whole:
            raise InputError("a report needs every table; load the result without `tables`")
        if file(out).suffix in (".png", ".pdf", ".svg"):
            raise InputError(f'{out}: the report is a page; name it .html, and add figures="pdf"')
        with located("figures"):
            suffix = None if figures is None else OneOf(("png", "pdf", "svg"))(figures)
        page, *_ = write_report(self, file(out), suffix, inputs=self._sources, force=force)
        return page

    @taking_turns()
    def save(self, dir: PathLike, *, force: bool = False) -> None:
        """Write the folder whole, or not at all. It may replace an earlier result, nothing else.

        Another study, or a file that the user added there, is replaced only with `force`.
        """
        with replacing(Path(dir).expanduser(), self.summary, self._sources, force=force) as draft:
            for name, table in self.tables.items():
                write_table(draft / f"{name}.csv", table)
            (draft / SUMMARY).write_text(summary_json(self), "utf-8")


def rows_in(result: Result, table: str) -> list[Record]:
    """Of a table that only some results have."""
    return as_rows(result.tables.get(table, {}))


def summary_json(result: Result) -> str:
    return json.dumps(result.summary, indent=2, allow_nan=False) + "\n"


def new_result(
    kind: str,
    tables: dict[str, Table],
    *,
    options: dict[str, Any],
    inputs: dict[str, Any],
    metrics: dict[str, Any],
    skipped: dict[str, int] | None = None,
    versions: dict[str, str] | None = None,
    **more: Any,
) -> Result:
    sources = tuple(each.path for each in inputs.values() if isinstance(each, Fingerprint))
    summary = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "options": options,
        "inputs": {part: dict(entry) for part, entry in inputs.items()},
        "versions": {"simsched": __version__, "numpy": np.__version__, **(versions or {})},
        "metrics": {name: json_number(value) for name, value in metrics.items()},
        "skipped": dict(skipped or {}),
        "notes": notes_so_far(),
        "inert_options": inert_options_so_far(),
        **more,
        "tables": {name: column_types(table) for name, table in tables.items()},
    }
    return Result(without_full_paths(summary, sources), tables, _sources=sources)


def without_full_paths(summary: dict[str, Any], files: Collection[Path] = ()) -> dict[str, Any]:
    """`files` are those that the run read. A study's labels have no full paths to begin with."""
    private = summary | {"options": without_folders(summary["options"])}
    if "command" in summary:
        private["command"] = list(map(flag_without_folders, summary["command"]))
    if "notes" in summary:
        private["notes"] = [prose_without_folders(text, files) for text in summary["notes"]]
    if "inert_options" in summary:
        by_note = summary["inert_options"].items()
        private["inert_options"] = {prose_without_folders(t, files): name for t, name in by_note}
    return private


def json_number(value: Any) -> int | float | None:
    if value is None or not np.isfinite(value):
        return None
    return int(value) if isinstance(value, int | np.integer) else float(value)


@taking_turns()
def load_result(dir: PathLike, *, tables: Collection[str] | None = None) -> Result:
    """Read a folder that `--out` or `Result.save` wrote: all its tables, or those named."""
    folder = Path(dir).expanduser()
    summary = read_summary(folder)
    if summary is None or not isinstance(summary.get("tables"), dict):
        raise InputError(f"{folder} is not a result; give a folder that --out wrote")
    if summary["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {summary['format_version']}, and this simsched reads up to "
            f"{FORMAT_VERSION}; upgrade simsched"
        )
    wanted = {n: t for n, t in summary["tables"].items() if tables is None or n in tables}
    listed = summary | {"tables": wanted}
    read = {name: read_table(folder / f"{name}.csv", types) for name, types in wanted.items()}
    return Result(listed, read, is_whole=len(read) == len(summary["tables"]))

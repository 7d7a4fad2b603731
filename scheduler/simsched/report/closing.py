"""The tables at the end of the page."""

import json
from collections.abc import Iterator

import numpy as np

from simsched.base.readable import amount_text, duration_text, moment_text
from simsched.base.tables import Table, as_rows, places_of, select
from simsched.base.units import percent, rounded
from simsched.report.markup import MOST_ROWS, folded, paragraph, section, table
from simsched.results.result import ResultData, rows_in
from simsched.results.study_view import ranking_table


def closing(result: ResultData) -> Iterator[str]:
    if verdicts := result.summary.get("instance_verdicts"):
        lines = "".join(map(paragraph, verdicts[:MOST_ROWS]))
        yield folded("Each instance's ranking", table(ranking_table(result).rows) + lines)
    for title, rows in _tables(result):
        if len(rows) > 1:
            yield section(title, table(rows))
    for name in ("accounts", "users"):
        if name in result.tables:
            yield folded(f"Waits and usage of {name}", table(_usage(result.tables[name])))
    for name in ("metrics", "options", "inputs", "versions"):
        entries = [
            [key, json.dumps(value)] for key, value in result.summary["as_stored"][name].items()
        ]
        yield folded(f"All {name}", table([["name", "value"], *entries]))


def _tables(result: ResultData) -> Iterator[tuple[str, list[list[str]]]]:
    if result.kind == "batch":
        rejected = as_rows(select(result.jobs, result.jobs["final_state"] == "REJECTED"))
        rows = [[job["job_id"], job["reject_reason"]] for job in rejected]
        yield "Rejected jobs", [["job", "reason"], *rows]
    rows = [[row["id"], row["reason"]] for row in rows_in(result, "reservations") if row["reason"]]
    yield "Refused reservations", [["id", "reason"], *rows]
    rows = [
        [f["host"], moment_text(f["time"]), f["evidence"]] for f in rows_in(result, "stragglers")
    ]
    yield "Stragglers", [["host", "flagged at", "evidence"], *rows]
    if result.kind == "tasks" and not result.options["fill"]:
        yield "Totals by host, from the busiest", _totals_by_host(result)


def _totals_by_host(result: ResultData) -> list[list[str]]:
    hosts, ran = result.hosts, select(result.tasks, ~np.isnan(result.tasks["start"]))
    rows, count = places_of(ran["host"], result.hosts["host"]), len(hosts["host"])
    core_seconds = np.bincount(rows, (ran["finish"] - ran["start"]) * ran["cores"], count)
    shares = core_seconds / hosts["cores"] / (result.metrics["makespan"] or 1)
    last = np.full(count, np.nan)
    np.fmax.at(last, rows, ran["finish"])
    columns = {
        "host": hosts["host"],
        "cores": map(rounded, hosts["cores"]),
        "tasks done": map(rounded, np.bincount(rows, ran["state"] == "done", count)),
        "core time": map(duration_text, core_seconds),
        "utilization": map(percent, shares),
        "last finish": ("" if np.isnan(time) else moment_text(time) for time in last),
        "fetched": (
            amount_text(size, "B") for size in np.bincount(rows, ran["bytes_fetched"], count)
        ),
    }
    if "energy" in hosts:
        columns["energy"] = (
            "" if np.isnan(each) else amount_text(each, "J") for each in hosts["energy"]
        )
    lines = list(map(list, zip(*columns.values(), strict=True)))
    return [list(columns), *(lines[row] for row in np.argsort(-shares, kind="stable"))]


def _usage(usage: Table) -> list[list[str]]:
    """The heaviest users of the machine come first."""

    def cell(name: str, value: str | float) -> str:
        if isinstance(value, str):
            return value
        if np.isnan(value):
            return ""
        return duration_text(value) if name.endswith(("wait", "seconds")) else rounded(value)

    rows = sorted(as_rows(usage), key=lambda row: -row["cpu_seconds"])
    header = [name.replace("seconds", "time").replace("_", " ") for name in usage]
    return [header, *([cell(*item) for item in row.items()] for row in rows)]

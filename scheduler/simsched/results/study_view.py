"""A study's ranking as text, for the terminal and the report."""

import math

from simsched.common.units import rounded
from simsched.results.result import Result
from simsched.results.tables import as_rows


def ranking_rows(result: Result) -> list[list[str]]:
    """The header, then a row for each variant."""
    axes = [*result.options["within"], *result.options["baseline"]]
    rows = [[*axes, result.options["metric"], "95% interval", "difference", "interval", "verdict"]]
    for row in as_rows(result.ranking):
        own = [_short(row["mean"]), _span(row["ci_low"], row["ci_high"])]
        paired = [_short(row["diff"]), _span(row["diff_low"], row["diff_high"])]
        against = ["", ""] if row["verdict"] in ("baseline", "not compared") else paired
        rows.append([*(row[axis] for axis in axes), *own, *against, row["verdict"]])
    return rows


def _short(value: float) -> str:
    return "" if math.isnan(value) else rounded(value)


def _span(low: float, high: float) -> str:
    return f"{_short(low)} to {_short(high)}" if low < high else ""

"""The charts that sum up many instances: the overall ranking, the profile and the heat map."""

from dataclasses import replace

import numpy as np

from simsched.base.tables import Table, from_rows, select
from simsched.report.chart import BLUE, Chart, VegaLite, data, quantity, tooltip
from simsched.report.study import marks
from simsched.report.study.names import Names

RATIO_TITLE = "Ratio to the best (1 is the best)"

_TALLEST_MAP = 1200  # pixels
_LEAST_LABELLED_ROW = 10
_MOST_ROWS_WITH_FIGURES = 40
_RATIO_TICKS = (1, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 1000)


def conditions_of(names: Names) -> list[str]:
    """The axes that have an overall ranking for each of their values."""
    return [axis for axis in names.within if axis in names.result.overall]


def named_overall(names: Names) -> Table:
    overall = names.result.overall
    table = {name: overall[name] for name in ("ratio_to_best", "ci_low", "ci_high", "verdict")}
    table["variant"] = names.of(overall, names.compared)
    table["group"] = names.of(overall, conditions_of(names))
    table["flattered"] = overall["flattered"] == 1
    return marks.with_both_ends(table, "ratio_to_best", "ci")


def overall_charts(names: Names, ranking: Table) -> list[Chart]:
    overall, without = marks.without_the_flattered(named_overall(names))
    overall = select(overall, ~np.isnan(overall["ratio_to_best"]))
    if not len(overall["variant"]):
        return []
    conditions = conditions_of(names)
    groups = marks.panel_titles(overall["group"], conditions) if conditions else {}
    shown, left_out = marks.first_few(overall, "variant", marks.MOST_VARIANTS, "variants")
    layers = marks.dots_and_bars("ratio_to_best", "ci_low", "ci_high", RATIO_TITLE, {"value": BLUE})
    note = (
        f"A dot is the geometric mean, over the instances, of the ratio in "
        f"{names.result.options['metric']}. Its line is the 95% interval.{without}{left_out}"
    )
    body = marks.row_for_each_variant(shown, layers, groups)
    profile = _profile(names, ranking, overall, groups)
    return [
        replace(profile, note=profile.note + without),
        Chart("overall", "Overall ranking", body, note),
    ]


def _profile(names: Names, ranking: Table, overall: Table, groups: dict[str, str]) -> Chart:
    """Dolan and Moré's performance profile."""
    shown, left_out = marks.first_few(overall, "variant", marks.MOST_LINES, "variants")
    has_mean = ~np.isnan(names.result.ranking["mean"])
    condition = names.of(names.result.ranking, conditions_of(names))[has_mean]
    instances, sizes = np.unique(ranking["group"], return_counts=True)
    is_whole = np.isin(ranking["group"], instances[sizes == sizes.max()])
    drawn = is_whole & ~ranking["duplicate"] & np.isin(ranking["variant"], shown["variant"])
    widest = max(1.01, 1.02 * float(np.nanmax(ranking["ratio_to_best"][drawn], initial=1)))
    rows = []
    for group, variant in zip(shown["group"], shown["variant"], strict=True):
        ratios = ranking["ratio_to_best"][
            drawn & (condition == group) & (ranking["variant"] == variant)
        ]
        for ratio in np.unique([1, *ratios[~np.isnan(ratios)], widest]):
            rows.append((group, variant, ratio, np.mean(ratios <= ratio)))
    table = from_rows(
        {"group": "text", "variant": "text", "ratio": "number", "share": "number"}, rows
    )
    colour = marks.line_colours(shown["variant"])
    panel = {
        "width": marks.PLOT_WIDTH,
        "height": 300,
        "mark": {"type": "line", "interpolate": "step-after", "strokeWidth": 2},
        "encoding": {
            "x": quantity(
                "ratio",
                RATIO_TITLE,
                scale={"type": "log", "domain": [1, widest], "nice": False},
                axis={"values": _ticks(widest), "format": ",.6~r"},
            ),
            "y": quantity("share", "Instances within that ratio", axis={"format": ".0%"}),
            "color": colour,
            "tooltip": tooltip("variant", "ratio", "share"),
        },
    }
    note = f"Higher is better. A line starts at the share of instances that it wins.{left_out}"
    return Chart("profile", "Performance profile", marks.in_panels(table, panel, groups), note)


def heat_map(names: Names, ranking: Table) -> Chart:
    """A row for each instance, and a column for each variant, from the best."""
    ratios = ranking["ratio_to_best"]
    losses = np.log(np.nan_to_num(ratios, nan=np.nanmax(ratios)))
    variants = sorted(
        dict.fromkeys(ranking["variant"]),
        key=lambda name: losses[ranking["variant"] == name].mean(),
    )
    cells = {name: ranking[name] for name in ("group", "variant", "mean", "ratio_to_best")}
    cells = select(cells, np.isin(cells["variant"], variants[: marks.MOST_VARIANTS]))
    rows, columns = len(set(cells["group"])), min(len(variants), marks.MOST_VARIANTS)
    row_height = min(20, _TALLEST_MAP / rows)
    column_width = min(70, (marks.PLOT_WIDTH - 60) / columns)
    # A few disasters must not wash out the differences among the rest.
    darkest = max(1.01, float(np.nanquantile(cells["ratio_to_best"], 0.95)))
    labels = {"labelFontSize": min(12, row_height - 1), "labelLimit": 340, "ticks": False}
    is_long = max(map(len, variants)) * 6.5 > column_width
    encoding = {
        "x": {
            "field": "variant",
            "sort": variants[:columns],
            "title": None,
            "axis": {"orient": "top", "labelAngle": -40 if is_long else 0, "labelLimit": 160},
        },
        "y": {
            "field": "group",
            "sort": None,
            "title": None,
            "axis": labels if row_height >= _LEAST_LABELLED_ROW else None,
        },
        "tooltip": tooltip("group", "variant", "mean", "ratio_to_best"),
    }
    layers = [{"mark": "rect", "encoding": {"color": _shades(darkest)}}]
    if rows <= _MOST_ROWS_WITH_FIGURES and column_width >= 36:
        layers.append(figures_on_cells("ratio_to_best", f"datum.ratio_to_best > {darkest**0.6}"))
    size = {"width": column_width * columns, "height": row_height * rows}
    note = f"Each cell is a variant's {names.result.options['metric']} over the best in its row."
    if columns < len(variants):
        note += f" Only the best {columns} of {len(variants)} variants are drawn."
    if np.isnan(ratios).any():
        note += " A blank is a ratio to 0, or a variant that leaves more of the work undone."
    body = {"data": data(cells), **size, "encoding": encoding, "layer": layers}
    return Chart("instances", "Each instance", body, note)


def figures_on_cells(field: str, is_dark: str) -> VegaLite:
    colour = {"condition": {"test": is_dark, "value": "white"}, "value": "black"}
    figure = {
        "field": field,
        "type": "quantitative",
        "format": ",.4~r" if field == "value" else ".2f",
    }
    return {
        "transform": [{"filter": f"isValid(datum.{field})"}],
        "mark": {"type": "text", "fontSize": 11},
        "encoding": {"text": figure, "color": colour},
    }


def _shades(darkest: float) -> VegaLite:
    scale = {"type": "log", "domain": [1, darkest], "clamp": True, "scheme": "blues", "nice": False}
    legend = {"values": _ticks(darkest), "format": ",.6~r", "gradientLength": 300}
    return quantity("ratio_to_best", None, scale=scale, legend=legend)


def _ticks(highest: float) -> list[float]:
    """Round ratios that stand well apart on a logarithmic axis."""
    ticks = [1.0]
    for tick in _RATIO_TICKS:
        if ticks[-1] * highest**0.09 <= tick <= highest:
            ticks.append(tick)
    return ticks

"""The charts with a panel for each instance or condition, and the one that joins the panels."""

import numpy as np

from simsched.base.tables import Table, as_rows, select, text
from simsched.base.units import confidence_level
from simsched.report.chart import BLUE, GREY, INK, ORANGE, Chart, colours, data, quantity, tooltip
from simsched.report.study import marks
from simsched.report.study.names import Names
from simsched.results.study_view import verdict_in_words

_MOST_ROWS = 60  # over all the panels of a chart
_MOST_STEPS = 12  # along a trend
_DODGE = 0.08  # of a step: how far the variants stand apart, so that no interval hides another


def named_ranking(names: Names) -> Table:
    """The variants that have a mean, best first within each group."""
    ranking = names.result.ranking
    figures = ("mean", "ci_low", "ci_high", "diff", "diff_low", "diff_high", "ratio_to_best")
    table = _named(names, ranking) | {name: ranking[name] for name in figures}
    table["verdict"] = text(map(verdict_in_words, as_rows(ranking)))
    table["flattered"] = ranking["flattered"] == 1
    table["duplicate"] = ranking["duplicate"] == 1
    table = select(table, ~np.isnan(table["mean"]))
    return marks.with_both_ends(marks.with_both_ends(table, "mean", "ci"), "diff", "diff")


def fit_in_panels(ranking: Table) -> bool:
    return len(ranking["group"]) <= _MOST_ROWS


def panel_charts(names: Names, ranking: Table) -> list[Chart]:
    has_groups = bool(names.within and names.compared)
    groups = marks.panel_titles(ranking["group"], names.within) if has_groups else {}
    ranking, left_out = marks.first_few(ranking, "variant", marks.MOST_VARIANTS, "variants")
    if groups:
        most_groups = max(1, _MOST_ROWS // len(set(ranking["variant"])))
        ranking, also = marks.first_few(ranking, "group", most_groups, "panels")
        left_out += f"{also} Each panel has its own scale."

    colour = {"condition": {"test": "datum.flattered", "value": GREY}, "value": BLUE}
    layers = marks.dots_and_bars("mean", "ci_low", "ci_high", names.metric_and_direction, colour)
    note = f"A dot is a mean, and its line the 95% interval.{left_out}"
    if ranking["flattered"].any():
        note += " A grey one leaves more of the work undone, and cannot win."
    charts = [
        Chart("ranking", "Ranking", marks.row_for_each_variant(ranking, layers, groups), note)
    ]
    if names.compared and len(set(ranking["variant"])) > 1:
        charts.append(_differences(names, ranking, groups, left_out))
    return [*charts, _spread(names, ranking, groups, left_out)]


def trend_charts(names: Names, ranking: Table) -> list[Chart]:
    """A line for each variant, through its mean in each group."""
    steps, lines = len(set(ranking["group"])), len(set(ranking["variant"]))
    if not names.compared or not 1 < steps <= _MOST_STEPS or lines > marks.MOST_LINES:
        return []
    groups = list(dict.fromkeys(ranking["group"]))
    ranking, without = marks.without_the_flattered(ranking)
    x = {"field": "group", "sort": groups, "title": ", ".join(names.within)}
    # In the study's own order, so that a variant keeps its colour when the metric changes.
    in_order = dict.fromkeys(_named(names, names.result.runs)["variant"])
    variants = [variant for variant in in_order if variant in ranking["variant"]]
    is_crowded = sum(map(len, set(ranking["group"]))) > 90
    axis = {"labelAngle": -30 if is_crowded else 0, "labelLimit": 200}
    colour = marks.line_colours(variants)
    encoding = {
        "x": x | {"axis": axis, "scale": {"paddingInner": 1 - _DODGE, "paddingOuter": 0.25}},
        "xOffset": {"field": "variant", "sort": variants},
        "color": colour,
        "tooltip": tooltip("variant", "group", "mean", "ci_low", "ci_high"),
    }
    title = names.metric_and_direction
    layers = [
        *marks.line_with_points(quantity("mean", title), colour),
        {"mark": "rule", "encoding": {"y": quantity("ci_low", title), "y2": {"field": "ci_high"}}},
    ]
    size = {"width": marks.PLOT_WIDTH, "height": 300}
    body = {"data": data(ranking), **size, "encoding": encoding, "layer": layers}
    name = f"{names.result.options['metric']} against {x['title']}"
    has_intervals = (ranking["ci_low"] < ranking["ci_high"]).any()
    note = "Means, with their 95% intervals." if has_intervals else ""
    return [Chart("trend", name, body, (note + without).strip())]


def _named(names: Names, table: Table) -> Table:
    variants = names.of(table, names.compared or names.within)
    return {"variant": variants, "group": names.of(table, names.within)}


def _differences(names: Names, ranking: Table, groups: dict[str, str], left_out: str) -> Chart:
    summary = names.result.summary
    is_clear = np.isin(ranking["verdict"], ["lower", "higher"])
    clarity = np.where(is_clear, "clear", "not clear, or negligible")
    by_clarity = {"clear": BLUE, "not clear, or negligible": GREY}
    is_unlike = np.isin(ranking["verdict"], ["more work undone", "less work undone"])
    if is_unlike.any():
        clarity = np.where(is_unlike, "not the same work", clarity)
        by_clarity["not the same work"] = ORANGE
    colour = colours("difference", by_clarity)
    title = f"{names.metric}, minus that of {', '.join(summary['options']['baseline'].values())}"
    layers = marks.dots_and_bars("diff", "diff_low", "diff_high", title, colour)
    layers.append({"mark": {"type": "rule", "color": INK}, "encoding": {"x": {"datum": 0}}})
    others = select(ranking | {"difference": clarity}, ranking["verdict"] != "baseline")
    note = (
        f"Runs are paired. Intervals are at {confidence_level(summary['difference_confidence'])}, "
        f"so that all comparisons together hold at 95%.{left_out}"
    )
    body = marks.row_for_each_variant(others, layers, groups)
    return Chart("differences", "Difference from the baseline", body, note)


def _spread(names: Names, ranking: Table, groups: dict[str, str], left_out: str) -> Chart:
    result = names.result
    replicate = "window" if "windows" in result.options else "seed"
    values = result.runs[result.options["metric"]]
    runs = _named(names, result.runs) | {replicate: result.runs[replicate], "value": values}
    places = {
        pair: n for n, pair in enumerate(zip(ranking["group"], ranking["variant"], strict=True))
    }
    place = np.array(
        [places.get(pair, -1) for pair in zip(runs["group"], runs["variant"], strict=True)]
    )
    in_order = np.argsort(place, kind="stable")
    runs = select(runs, in_order[(place[in_order] >= 0) & ~np.isnan(values[in_order])])
    dots = {
        "mark": {"type": "point", "color": BLUE, "opacity": 0.55, "filled": True, "size": 45},
        "encoding": {
            "x": quantity("value", names.metric, scale={"zero": False, "padding": 12}),
            "tooltip": tooltip("variant", replicate, "value"),
        },
    }
    body = marks.row_for_each_variant(runs, [dots], groups)
    return Chart("spread", "Spread", body, f"A dot is one run.{left_out}")

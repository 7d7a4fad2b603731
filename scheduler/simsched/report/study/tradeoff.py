"""One metric against another, with a point for each variant."""

import numpy as np

from simsched.base.tables import select
from simsched.report.chart import BLUE, Chart, quantity, tooltip
from simsched.report.study import marks
from simsched.report.study.names import Names
from simsched.results.metrics.catalog import COUNTS_OF_UNDONE_WORK
from simsched.results.study_view import means_of, metric_title

_MOST_PANELS = 6


def tradeoff_charts(names: Names) -> list[Chart]:
    """The last compared axis labels the points, and the others each get a line."""
    ranking, options = names.result.ranking, names.result.options
    if not (against := options.get("against")):
        return []
    *others, last = names.compared or names.within
    in_panels = [axis for axis in names.within if axis != last]
    others = [axis for axis in others if axis not in in_panels]
    places = {label: place for place, label in enumerate(options["vary"][last])}
    table = {
        "group": names.of(ranking, in_panels),
        "variant": names.of(ranking, others),
        "label": names.of(ranking, [last]),
        "place": np.array([places.get(label, 0) for label in ranking[last]]),
        "x": means_of(names.result, against),
        "y": ranking["mean"],
        "flattered": ranking["flattered"] == 1,
    }
    without = ""
    if against not in COUNTS_OF_UNDONE_WORK:  # or else the chart itself shows the price
        table, without = marks.without_the_flattered(table)
    table = select(table, ~np.isnan(table["x"] + table["y"]))
    if not len(table["x"]):
        return []
    table, left_out = marks.first_few(table, "group", _MOST_PANELS, "panels")
    scale = {"zero": False, "padding": 36, "nice": False}
    encoding = {
        "x": quantity("x", metric_title(names.stored, against), scale=scale),
        "y": quantity("y", names.metric, scale=scale),
        "color": marks.line_colours(table["variant"]) if others else {"value": BLUE},
        "tooltip": tooltip("label", "x", "y"),
    }
    layers = [
        {"mark": {"type": "line", "opacity": 0.4}, "encoding": {"order": {"field": "place"}}},
        {"mark": {"type": "point", "filled": True, "size": 70, "opacity": 1}},
        {
            "mark": {"type": "text", "align": "left", "dx": 7, "dy": -7, "fontSize": 12},
            "encoding": {"text": {"field": "label"}},
        },
    ]
    panel = {"width": marks.PLOT_WIDTH, "height": 340, "encoding": encoding, "layer": layers}
    groups = marks.panel_titles(filter(None, table["group"]), in_panels)
    note = f"A point is the mean of the runs with one value of {last}.{without}{left_out}"
    title = f"{options['metric']} against {against}"
    return [Chart("against", title, marks.in_panels(table, panel, groups), note)]

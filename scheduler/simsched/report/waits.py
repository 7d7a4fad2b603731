"""Waits or other times by size, in classes that double."""

from collections.abc import Iterator

import numpy as np

from simsched.base.columns import Column
from simsched.base.readable import duration_text, unit_for
from simsched.base.tables import from_rows, text
from simsched.report.chart import (
    BLUE,
    PALE_BLUE,
    RED,
    WIDTH,
    Chart,
    VegaLite,
    data,
    quantity,
    tooltip,
)


def size_classes(sizes: Column) -> Iterator[tuple[str, Column]]:
    """Each class's name, and which of the sizes are in it."""
    powers = np.ceil(np.log2(np.maximum(sizes, 1))).astype(int)
    for power in np.unique(powers).tolist():
        low, high = 2**power // 2 + 1, min(2**power, int(max(1, sizes.max())))
        yield f"{low}-{high}" if low < high else str(high), powers == power


def size_axis(title: str, classes: int) -> VegaLite:
    axis = {"labelAngle": -30 if classes > 11 else 0}
    return {"field": "size", "sort": None, "title": title, "axis": axis}


def waits_by_size(noun: str, size_unit: str, sizes: Column, waits: Column) -> Chart:
    return by_size("waits", "Wait", noun, size_unit, sizes, waits)


def by_size(
    chart: str, what: str, noun: str, size_unit: str, sizes: Column, times: Column
) -> Chart:
    unit, seconds = unit_for("s", np.quantile(times, 0.95) if len(sizes) else 0)
    rows = []
    for name, members in size_classes(sizes):
        waits = times[members] / seconds
        figures = np.append(np.quantile(waits, [0.1, 0.5, 0.9]), waits.mean())
        rows.append((name, len(waits), *figures))
    names = ("10th percentile", "median", "90th percentile", "mean")
    table = from_rows({"size": "text", "count": "integer"} | dict.fromkeys(names, "number"), rows)
    title = f"{what} ({unit})"
    x = size_axis(size_unit, len(rows))
    medians = table["median"]
    is_wide = len(rows) > 0 and table[names[0]].min() > 0 and medians.max() > 100 * medians.min()
    scale = {"type": "log" if is_wide else "linear"}
    layers = [
        {
            "mark": {"type": "bar", "color": PALE_BLUE, "size": 26},
            "encoding": {"y": quantity(names[0], title, scale=scale), "y2": {"field": names[2]}},
        },
        {
            "mark": {"type": "tick", "color": BLUE, "thickness": 3, "size": 26, "opacity": 1},
            "encoding": {"y": quantity("median", title)},
        },
        {
            "mark": {"type": "point", "color": RED, "filled": True, "size": 60, "opacity": 1},
            "encoding": {"y": quantity("mean", title)},
        },
    ]
    for name in names:
        table[f"its {name}"] = text(duration_text(value * seconds) for value in table[name])
    in_words = ({"field": f"its {name}", "title": name} for name in names)
    encoding = {"x": x, "tooltip": [*tooltip("size", "count"), *in_words]}
    body = {
        "data": data(table),
        "width": WIDTH,
        "height": 220,
        "encoding": encoding,
        "layer": layers,
    }
    note = (
        "A bar spans the 10th to the 90th percentile. The line is the median, and the dot the mean."
    )
    return Chart(chart, f"{what}s by {noun} size", body, note)

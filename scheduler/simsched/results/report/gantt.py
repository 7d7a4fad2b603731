"""The Gantt chart: who had which row, and when."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from simsched.common.columns import Column
from simsched.results.report.chart import (
    RED,
    WIDTH,
    ZOOM,
    Chart,
    Clock,
    VegaLite,
    colours,
    data,
    mean_levels,
    quantity,
    tooltip,
)
from simsched.results.tables import Table, select

_MOST_BOXES = 6000
_TIME_BINS, _ROW_BINS = 240, 50
_MOST_NAMED_ROWS = 48


@dataclass(frozen=True)
class Boxes:
    """A box goes from `start` to `end`, and from `low` up to `high`. `about` is its tooltip."""

    start: Column
    end: Column
    low: Column
    high: Column
    about: Table  # with a column "kind", which gives the colour

    def plus(self, other: "Boxes") -> "Boxes":
        start, end, low, high = (
            np.append(getattr(self, f), getattr(other, f)) for f in ("start", "end", "low", "high")
        )
        about = {name: np.append(column, other.about[name]) for name, column in self.about.items()}
        return Boxes(start, end, low, high, about)


@dataclass(frozen=True)
class Rows:
    title: str
    count: int
    names: Sequence[str] = ()

    def axis(self) -> VegaLite:
        axis: VegaLite = {
            "grid": False,
            "tickCount": self.count if self.names else min(self.count, 10),
        }
        if self.names:
            step = -(-self.count // _MOST_NAMED_ROWS)
            shown = json.dumps(list(self.names[::step]))
            axis |= {
                "values": [row + 0.5 for row in range(0, self.count, step)],
                "labelExpr": f"{shown}[floor(datum.value / {step})]",
                "labelFontSize": 10,
            }
        scale = {"domain": [0, self.count], "nice": False}
        return quantity("low", self.title, scale=scale, axis=axis)

    @property
    def height(self) -> int:
        return min(540, max(120, 16 * self.count)) if self.names else 420


def gantt(
    boxes: Boxes, rows: Rows, clock: Clock, kinds: Mapping[str, str], flags: Table | None = None
) -> Chart:
    """`flags` has the `time`, `low`, `host` and `evidence` of each straggler."""
    seen = (boxes.end > clock.first) & (boxes.start < clock.last) & (boxes.end > boxes.start)
    binned = int(seen.sum()) > _MOST_BOXES
    layer = _occupancy(boxes, rows, clock) if binned else _each_box(boxes, seen, clock, kinds)
    layer["encoding"] |= {
        "x": clock.axis("from"),
        "x2": {"field": "to"},
        "y": rows.axis(),
        "y2": {"field": "high"},
    }
    layers = [layer | {"params": ZOOM}]
    note = "Binned: there is too much to draw, so a cell shows how busy it was. " * binned
    if flags and len(flags["time"]):
        layers.append(_markers(flags, clock))
        note += "A triangle marks where a host was flagged as a straggler. "
    body = {"width": WIDTH, "height": rows.height, "layer": layers}
    return Chart("gantt", "Schedule", body, note.strip(), zooms=True)


def _each_box(boxes: Boxes, seen: Column, clock: Clock, kinds: Mapping[str, str]) -> VegaLite:
    place = {"from": clock.scaled(boxes.start), "to": clock.scaled(boxes.end)}
    table = select(place | {"low": boxes.low, "high": boxes.high} | boxes.about, seen)
    present = {kind: colour for kind, colour in kinds.items() if kind in set(table["kind"])}
    edge = 0.5 if len(table["kind"]) < 1500 else 0.15
    return {
        "data": data(table),
        "mark": {"type": "rect", "stroke": "white", "strokeWidth": edge, "clip": True},
        "encoding": {"color": colours("kind", present), "tooltip": tooltip(*boxes.about)},
    }


def _occupancy(boxes: Boxes, rows: Rows, clock: Clock) -> VegaLite:
    times = np.linspace(clock.first, clock.last, _TIME_BINS + 1)
    bands = np.unique(np.linspace(0, rows.count, _ROW_BINS + 1).round())
    busy = []
    for low, high in pairwise(bands):
        shares = (np.minimum(boxes.high, high) - np.maximum(boxes.low, low)) / (high - low)
        inside = shares > 0
        busy.append(mean_levels(times, boxes.start[inside], boxes.end[inside], shares[inside]))
    edges = clock.scaled(times)
    table = {
        "from": np.tile(edges[:-1], len(busy)),
        "to": np.tile(edges[1:], len(busy)),
        "low": np.repeat(bands[:-1], _TIME_BINS),
        "high": np.repeat(bands[1:], _TIME_BINS),
        "busy": np.concatenate(busy).round(3),
    }
    scale = {"domain": [0, 1], "range": ["#ffffff", "#0072b2"], "interpolate": "rgb"}
    colour = quantity("busy", "Busy", scale=scale, legend={"format": ".0%"})
    return {
        "data": data(table),
        "mark": {"type": "rect", "clip": True},
        "encoding": {"color": colour, "tooltip": [quantity("busy", "busy", format=".0%")]},
    }


def _markers(flags: Table, clock: Clock) -> VegaLite:
    look = {"shape": "triangle-down", "fill": RED, "stroke": "black", "strokeWidth": 1, "size": 90}
    return {
        "data": data(flags | {"from": clock.scaled(flags["time"])}),
        "mark": {"type": "point", "clip": True, "opacity": 1, **look},
        "encoding": {
            "x": {"field": "from", "type": "quantitative"},
            "y": {"field": "low", "type": "quantitative"},
            "tooltip": tooltip("host", "time", "evidence"),
        },
    }

"""A replay beside its record: real and simulated waits, by account, partition and size."""

from collections.abc import Iterator

import numpy as np

from simsched.base.readable import duration_text, unit_for
from simsched.base.tables import Table, select, text
from simsched.report.chart import BLUE, GREY, WIDTH, Chart, colours, data, quantity, tooltip
from simsched.report.waits import size_classes
from simsched.results.metrics.usage import totals_by

_MOST_GROUPS = 15


def replay_charts(measured: Table) -> Iterator[Chart]:
    """`measured` has the jobs that ran."""
    if np.isnan(measured["recorded_start"]).all():
        return
    jobs = select(measured, ~np.isnan(measured["recorded_start"]))
    owner = next((name for name in ("account", "group", "user") if len(set(jobs[name])) > 1), None)
    for name, column in ((owner, owner), ("partition", "queue")):
        if name and column and len(set(jobs[column])) > 1:
            totals = totals_by("group", text(each or "(none)" for each in jobs[column]), jobs)
            busiest = np.sort(np.argsort(-totals["jobs"], kind="stable")[:_MOST_GROUPS])
            yield _chart(name, select(totals, busiest), len(totals["group"]))
    classes = list(size_classes(jobs["requested_number_of_resources"]))
    place = sum(number * members for number, (_, members) in enumerate(classes))
    totals = totals_by("group", text(f"{number:03}" for number in np.asarray(place)), jobs)
    yield _chart("size", totals | {"group": text(name for name, _ in classes)}, len(classes))


def _chart(by: str, totals: Table, groups: int) -> Chart:
    shown = len(totals["group"])
    waits = np.append(totals["recorded_mean_wait"], totals["mean_wait"])
    unit, seconds = unit_for("s", waits.mean())
    table = {
        by: np.tile(totals["group"], 2),
        "jobs": np.tile(totals["jobs"], 2),
        "source": np.repeat(["recorded", "simulated"], shown),
        "mean wait": text(map(duration_text, waits)),
        "length": waits / seconds,
    }
    encoding = {
        "y": {
            "field": by,
            "sort": None,
            "title": "Processors" if by == "size" else by.capitalize(),
        },
        "yOffset": {"field": "source"},
        "x": quantity("length", f"Mean wait ({unit})", axis={"tickCount": 8}),
        "color": colours("source", {"recorded": GREY, "simulated": BLUE}),
        "tooltip": tooltip(by, "jobs", "source", "mean wait"),
    }
    size = {"width": WIDTH - 60, "height": {"step": 11}}
    body = {"data": data(table), **size, "mark": "bar", "encoding": encoding}
    note = "Where the two differ, trust a what-if no further than that."
    if shown < groups:
        note += f" These are the {shown} of {groups:,} with the most jobs."
    return Chart(f"recorded-by-{by}", f"Recorded and simulated waits, by {by}", body, note)

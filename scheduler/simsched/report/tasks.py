"""The page of a run of tasks."""

import math
from collections.abc import Iterator

import numpy as np

from simsched.base.tables import Table, row_count, select
from simsched.explain.task import TaskStories, last_waited_for
from simsched.report.attempts import ENDINGS, attempt_fields, kinds_of, lanes_of, those_that_ran
from simsched.report.chart import BLUE, GREY, ORANGE, Chart, colours, plot, quantity, tooltip
from simsched.report.contents import Contents, Field, Listing
from simsched.report.gantt import boxes
from simsched.report.hosts import down_series, gantt_of, power_charts
from simsched.report.levels import Levels, Series
from simsched.report.timeline import Clock
from simsched.report.waits import waits_by_size
from simsched.results.result import ResultData

_MOST_LANES_A_CORE = 10  # tasks with smaller fractions overlap in the chart


def tasks_contents(result: ResultData, since: float | None, until: float | None) -> Contents:
    curve = [_allocation(result.allocation)] if "allocation" in result.tables else []
    given = select(result.tasks, result.tasks["attempt"] > 0)
    if result.options["fill"]:  # its times are made up
        return Contents(curve)
    if not row_count(given):
        return Contents(curve, Clock(0, 1, 0), [_listing(result)])
    ran = those_that_ran(result.tasks)
    clock = Clock.over(given["ready"].min(), given["finish"].max(), since, until)
    lanes_a_core = min(math.ceil(1 / given["cores"].min()), _MOST_LANES_A_CORE)
    widths = np.maximum(1, np.floor(ran["cores"] * lanes_a_core))
    low, high = lanes_of(ran, result, widths, result.hosts["cores"] * lanes_a_core)
    work = boxes(ran["start"], ran["finish"], low, high, kinds_of(ran, "done"), ran["row"])
    first = select(given, given["attempt"] == 1)
    waiting = Series(ORANGE, first["ready"], np.fmin(first["start"], first["finish"]))
    done = select(ran, ran["state"] == "done")
    charts = [
        gantt_of(result, [work], clock, {"done": BLUE} | ENDINGS),
        *_utilizations(result, ran, clock),
        Levels("queue", "Queue", clock, "Tasks waiting", {"ready and waiting": waiting}),
        *power_charts(result, clock),
    ]
    sizes = np.ceil(done["flops"] / 1e9)
    waits = waits_by_size("task", "Gflop", sizes, done["start"] - done["ready"])
    return Contents([*curve, *charts, waits], clock, [_listing(result)])


def _utilizations(result: ResultData, ran: Table, clock: Clock) -> Iterator[Levels]:
    charts = {"cores": ("utilization", "Utilization", "Cores")}
    if ran["gpus"].any() and result.hosts["gpus"].any():
        charts["gpus"] = "gpus", "GPU utilization", "GPUs"
    for resource, (name, title, label) in charts.items():
        capacities = result.hosts[resource]
        series = {"in use": Series(BLUE, ran["start"], ran["finish"], ran[resource])}
        series |= down_series(result, capacities, clock)
        yield Levels(name, title, clock, label, series, whole=float(capacities.sum()))


def _listing(result: ResultData) -> Listing:
    tasks = result.tasks
    waits = np.fmin(tasks["start"], tasks["finish"]) - tasks["ready"]
    fields = attempt_fields(tasks) | {
        "ready": Field(tasks["ready"], "moment", "since"),
        "waited": Field(waits, "duration", "wait"),
        "last waited for": Field(last_waited_for(result)),
        "ran": Field(tasks["finish"] - tasks["start"], "duration", "run"),
    }
    noun = "attempt" if "attempt" in fields else "task"
    return Listing(noun, fields, ("task",), "waited", TaskStories(result))


def _allocation(curve: Table) -> Chart:
    ideal = np.minimum(curve["arrived"], 100)
    last = max(100, int(curve["arrived"].max()))
    scale = {"domain": [0, last], "nice": False}
    lines = {
        "arrived": np.tile(curve["arrived"], 2),
        "allocated": np.append(ideal, curve["allocated"]),
        "series": np.repeat(["with no fragments", "this run"], len(ideal)),
    }
    encoding = {
        "x": quantity("arrived", "GPU demand arrived (% of capacity)", scale=scale),
        "y": quantity("allocated", "GPUs allocated (% of capacity)"),
        "color": colours("series", {"this run": BLUE, "with no fragments": GREY}),
        "tooltip": tooltip("series", "arrived", "allocated"),
    }
    body = plot(lines, encoding, {"type": "line", "point": {"size": 8}}, height=320)
    note = "A dropped task counts as arrived."
    return Chart("allocation", "Allocated against arrived", body, note)

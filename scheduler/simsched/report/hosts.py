"""What the hosts themselves add to the charts: outages, sleep and power."""

from collections.abc import Iterator

import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.tables import Table, places_of, row_count, select, text
from simsched.report.chart import GREEN, GREY, INK, PALE_GREY, YELLOW
from simsched.report.gantt import boxes
from simsched.report.levels import Levels, Series
from simsched.report.timeline import Clock
from simsched.results.energy import not_awake
from simsched.results.ranges import firsts_of
from simsched.results.result import ResultData

HOST_KINDS = {"host down": INK, "asleep": PALE_GREY, "shutting down": GREY, "booting": YELLOW}


def host_boxes(result: ResultData, edges: Ints, clock: Clock) -> Iterator[Table]:
    """Host n lies between `edges[n]` and the next, on the Gantt chart's axis."""
    outages, host = result.outages, places_of(result.outages["host"], result.hosts["host"])
    end = np.fmin(outages["up"], clock.last)
    yield boxes(
        outages["down"], end, edges[host], edges[host + 1], "host down", label=outages["host"]
    )
    if "power_states" in result.tables:
        off = not_awake(result.power_states, firsts_of(result.hosts))
        kinds = text(state.replace("_", " ") for state in off.state)
        end = np.minimum(off.end, clock.last)
        yield _joined(boxes(off.start, end, edges[off.host], edges[off.host + 1], kinds))


def down_series(result: ResultData, capacities: Column, clock: Clock) -> dict[str, Series]:
    """For a chart of utilization, in which a host that is down must not look idle."""
    outages = result.outages
    if not row_count(outages):
        return {}
    weights = capacities[places_of(outages["host"], result.hosts["host"])]
    return {"host down": Series(INK, outages["down"], np.fmin(outages["up"], clock.last), weights)}


def flags_at(result: ResultData, edges: Ints) -> Table:
    host = places_of(result.stragglers["host"], result.hosts["host"])
    return result.stragglers | {"low": (edges[host] + edges[host + 1]) / 2}


def power_charts(result: ResultData, clock: Clock) -> Iterator[Levels]:
    if "power" in result.tables:
        time, watts = result.power["time"], result.power["watts"]
        series = {"power": Series(GREEN, time[:-1], time[1:], watts[:-1])}
        yield Levels("power", "Power", clock, "Power", series, unit="W")


def _joined(each: Table) -> Table:
    """Neighbours that are in one state over the same time become one box."""
    each = select(each, np.lexsort((each["low"], each["to"], each["from"])))
    goes_on = each["low"][1:] == each["high"][:-1]
    for name in ("from", "to", "kind"):
        goes_on &= each[name][1:] == each[name][:-1]
    if not goes_on.any():
        return each
    return select(each, np.append(True, ~goes_on)) | {
        "high": each["high"][np.append(~goes_on, True)]
    }

"""The outages of a run, as a table."""

from collections.abc import Sequence

import numpy as np

from simsched.base.columns import Column
from simsched.base.notes import note
from simsched.base.tables import Table, from_rows, select
from simsched.platform.outages import Outage

_COLUMNS = {
    "host": "integer",
    "down": "number",
    "up": "number",
    "times": "integer",
    "period": "number",
}
_MOST_ROWS = 1_000_000


def each_outage(outages: Sequence[Outage]) -> Table:
    """A row for every time that a worker went down. Hosts are numbers."""
    stated = from_rows(_COLUMNS, outages)
    times = stated["times"]
    row = np.repeat(np.arange(len(times)), times)
    turn = np.arange(len(row)) - (times.cumsum() - times)[row]
    delay = turn * stated["period"][row]
    table = {
        "host": stated["host"][row],
        "down": stated["down"][row] + delay,
        "up": stated["up"][row] + delay,
    }
    return select(table, np.lexsort((table["host"], table["down"])))


def outage_table(outages: Sequence[Outage], names: Column) -> Table:
    count = sum(outage.times for outage in outages)
    if count <= max(_MOST_ROWS, len(outages)):
        table = each_outage(outages)
    else:
        table = from_rows(_COLUMNS, outages)
        note(
            f"There were {count:,} outages. Of those that repeated while a host had no work, "
            "outages.csv and the report have the first, with its times and its period."
        )
    return table | {"host": names[table["host"]]}

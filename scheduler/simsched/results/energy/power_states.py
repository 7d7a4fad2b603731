"""From the table of changes, `power_states`, to the stretches that hosts were not awake."""

from typing import NamedTuple

import numpy as np

from simsched.base.columns import Column, Ints
from simsched.base.states import PowerState
from simsched.base.tables import Table
from simsched.results.ranges import Ranges


class NotAwake(NamedTuple):
    """Each entry is one host in one state. A state that lasts to the end has an infinite one."""

    host: Ints
    start: Column
    end: Column
    state: Column


def not_awake(changes: Table, firsts: Ints) -> NotAwake:
    """`firsts` has the first processor of each host, and then one past the last."""
    change, host, _ = Ranges(changes["processors"]).on_hosts(firsts)
    order = np.argsort(host, kind="stable")
    change, host = change[order], host[order]
    start = changes["time"][change]
    end = np.where(host == np.append(host[1:], -1), np.roll(start, -1), np.inf)
    kept = (changes["state"] != PowerState.AWAKE.value)[change] & (start < end)
    return NotAwake(host[kept], start[kept], end[kept], changes["state"][change[kept]])


def count_boots(changes: Table, firsts: Ints) -> int:
    boots = changes["processors"][changes["state"] == PowerState.BOOTING.value]
    return len(Ranges(boots).on_hosts(firsts)[0])

"""Energy, from what ran where. SimGrid's own plugin cannot be used: one exec stands for many."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simsched.base.instants import is_before
from simsched.base.states import PowerState
from simsched.base.tables import Column, Ints, Table
from simsched.platform.model import NO_SLEEP_STATES, NO_WATTAGE, Host
from simsched.results.ranges import Ranges

# The columns of power.csv that count hosts. A host's state is its place in this list.
STATES = ("idle", "working", "shutting_down", "asleep", "booting", "down")
IDLE, WORKING, SHUTTING_DOWN, ASLEEP, BOOTING, DOWN = range(len(STATES))
STATE_OF = {state.value: STATES.index(state.value) for state in list(PowerState)[1:]}
ACCOUNTS = {
    "energy_work": [WORKING],
    "energy_idle": [IDLE, DOWN],
    "energy_sleep": [ASLEEP],
    "energy_transitions": [SHUTTING_DOWN, BOOTING],
}
_NO_LOAD = 1e-8  # and less, such as what rounding leaves of a sum


class Spans(NamedTuple):
    """An amount on a host, from a start to an end. The hosts are rows of the workers."""

    host: Ints = np.zeros(0, np.int64)
    start: Column = np.zeros(0)
    end: Column = np.zeros(0)
    amount: Column = np.zeros(0)

    def plus(self, other: "Spans") -> "Spans":
        return Spans(*map(np.append, self, other))

    def on(self, hosts: range) -> "Spans":
        """Those on these hosts that last for some time."""
        rows = (hosts.start <= self.host) & (self.host < hosts.stop) & (self.start < self.end)
        return Spans(*(column[rows] for column in self))


class Activity(NamedTuple):
    """What some of the hosts did."""

    hosts: range
    owner: Ints  # of each of `held`: the row of a job or of an attempt
    held: Spans  # cores
    resting: Spans  # held cores that do not work as fast as their host can
    throttled: Spans = Spans()  # the mean work of parallel tasks, in cores at the nominal speed


class Energy(NamedTuple):
    metrics: dict[str, float]
    of_owners: Column
    of_hosts: Column
    power: Table


class EnergyMeter:
    def __init__(
        self,
        hosts: Sequence[Host],
        window: tuple[float, float],
        states: Spans,
        speed_changes: Spans,
    ) -> None:
        """`states` has the times that hosts were not up and awake, with the state as the amount.

        `speed_changes` has what a speed profile adds to a host's share of its speed, which is 1.
        """
        self._window = window
        self._states = states
        self._speed_changes = speed_changes
        self._cores = np.array([host.cores for host in hosts])
        wattages = [host.wattage or NO_WATTAGE for host in hosts]
        _, self._epsilon, self._full, _ = np.array(wattages, float).T
        self._watts_without_load = np.array(list(map(_watts_in_each_state, hosts)), float)

    def measure(self, activities: Iterable[Activity], owners: int) -> Energy:
        """The activities cover all the hosts, a few at a time so that memory stays small."""
        of_owners = np.zeros(owners)
        of_hosts = np.zeros(len(self._cores))
        of_states = np.zeros(len(STATES))
        curves = []
        for activity in activities:
            others = activity.resting, activity.throttled, self._states, self._speed_changes
            kinds = [activity.held, *(spans.on(activity.hosts) for spans in others)]
            steps = _Steps(activity.hosts, self._window, kinds)
            held, resting, throttled, special, speed_change = steps.levels
            state = np.where(special, special.round(), held > _NO_LOAD).astype(np.int64)
            cores = self._cores[steps.host]
            load = (np.minimum(held - resting, cores) * (1 + speed_change) + throttled) / cores
            watts = self._watts(steps.host, state, load)
            joules = watts * steps.length
            of_hosts += np.bincount(steps.host, joules, len(of_hosts))
            of_states += np.bincount(state, joules, len(STATES))
            per_core = np.divide(joules, held, np.zeros(len(held)), where=state == WORKING)
            shares = steps.sums_over_first_kind(per_core) * activity.held.amount
            of_owners += np.bincount(activity.owner, shares, owners)
            curves.append(steps.changes(watts, state))
        power = _power_table(curves)
        metrics = {"energy": of_states.sum(), "peak_power": power["watts"].max()}
        metrics |= {name: of_states[states].sum() for name, states in ACCOUNTS.items()}
        rounded = {name: round(float(value), 6) for name, value in metrics.items()}
        return Energy(rounded, of_owners.round(6), of_hosts.round(6), power)

    def _watts(self, host: Ints, state: Ints, load: Column) -> Column:
        epsilon, full = self._epsilon[host], self._full[host]
        is_loaded = (state == WORKING) & (load > _NO_LOAD)
        without_load = self._watts_without_load[host, state]
        return np.where(is_loaded, epsilon + load * (full - epsilon), without_load)


def _watts_in_each_state(host: Host) -> tuple[float, ...]:
    if not host.wattage:
        return (0,) * len(STATES)
    idle, off = host.wattage.idle, host.wattage.off
    sleep = host.sleep_states or NO_SLEEP_STATES
    return idle, idle, sleep.shutdown_watts, sleep.sleep_watts, sleep.boot_watts, off


class _Steps:
    """Each host's time, cut wherever one of its spans begins or ends; one host after the other.

    A host's last step is at the end of the window, and has no length.
    """

    def __init__(self, hosts: range, window: tuple[float, float], kinds: Sequence[Spans]) -> None:
        count = len(hosts)
        whole = Spans(np.array(hosts), np.full(count, window[0]), np.full(count, window[1]))
        edges = [(s.host, edge.clip(*window)) for s in (*kinds, whole) for edge in (s.start, s.end)]
        host, time = map(np.concatenate, zip(*edges, strict=True))
        self.times = np.unique(time)
        keys, step = np.unique(
            host * len(self.times) + np.searchsorted(self.times, time), return_inverse=True
        )
        self.host, self._moment = np.divmod(keys, len(self.times))
        self._is_last = self._moment == len(self.times) - 1
        self.length = np.where(self._is_last, 0, np.diff(self.times[self._moment], append=0))
        self._steps = np.split(step, np.cumsum([len(edge) for _, edge in edges]))
        self.levels = [
            self._level(spans.amount, *self._steps[2 * kind : 2 * kind + 2])
            for kind, spans in enumerate(kinds)
        ]

    def sums_over_first_kind(self, values: Column) -> Column:
        """For each span of the first kind, the sum of the values of its steps."""
        before = np.append(0, np.cumsum(values, dtype=np.longdouble))
        sums: Column = before[self._steps[1]] - before[self._steps[0]]
        return sums.astype(float)

    def changes(self, watts: Column, state: Ints) -> Table:
        """At each time, how the watts and the number of hosts in each state change."""
        lasting = ~self._is_last
        moments = len(self.times)
        begins, ends = self._moment[lasting], np.roll(self._moment, -1)[lasting]
        watts = watts[lasting]
        offsets = state[lasting] * moments
        cells = len(STATES) * moments
        counts = np.bincount(offsets + begins, None, cells) - np.bincount(
            offsets + ends, None, cells
        )
        return {
            "time": self.times,
            "watts": np.bincount(begins, watts, moments) - np.bincount(ends, watts, moments),
            **dict(zip(STATES, counts.reshape(len(STATES), moments), strict=True)),
        }

    def _level(self, amounts: Column, begins: Ints, ends: Ints) -> Column:
        steps = len(self.host)
        return np.cumsum(np.bincount(begins, amounts, steps) - np.bincount(ends, amounts, steps))


def _power_table(curves: Sequence[Mapping[str, Column]]) -> Table:
    """A row for each instant at which something changes, and one that marks the end."""
    changes = {name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]}
    order = np.argsort(changes["time"], kind="stable")
    time = changes.pop("time")[order]
    levels = {name: np.cumsum(column[order]) for name, column in changes.items()}
    levels["watts"] = levels["watts"].round(6) + 0.0  # which also turns -0 into 0
    rows = np.flatnonzero(is_before(time[:-1], time[1:]))  # the last change of each instant
    if not len(rows):
        return {"time": time[-1:]} | {name: level[-1:] for name, level in levels.items()}
    differs = np.any([np.diff(level[rows]) != 0 for level in levels.values()], axis=0)
    rows = rows[np.append(True, differs)]
    last_again = np.append(rows, rows[-1])
    return {"time": np.append(time[rows], time[-1])} | {
        name: level[last_again] for name, level in levels.items()
    }


class NotAwake(NamedTuple):
    """Each entry is one host in one state. A state that lasts to the end has an infinite one."""

    host: Ints
    start: Column
    end: Column
    state: Column


def not_awake(changes: Table, firsts: Ints) -> NotAwake:
    """From power_states.csv. `firsts` has each host's first processor, then one past the last."""
    change, host, _ = Ranges(changes["processors"]).on_hosts(firsts)
    order = np.argsort(host, kind="stable")
    change = change[order]
    host = host[order]
    start = changes["time"][change]
    end = np.where(host == np.append(host[1:], -1), np.roll(start, -1), np.inf)
    kept = (changes["state"] != PowerState.AWAKE.value)[change] & (start < end)
    return NotAwake(host[kept], start[kept], end[kept], changes["state"][change[kept]])


def count_boots(changes: Table, firsts: Ints) -> int:
    boots = changes["processors"][changes["state"] == PowerState.BOOTING.value]
    return len(Ranges(boots).on_hosts(firsts)[0])

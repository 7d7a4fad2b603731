"""The energy of a run of any kind: its metrics, its columns and `power.csv`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.notes import note
from simsched.base.states import PowerChange, SpeedReadings
from simsched.base.tables import Table, from_rows, places_of, select
from simsched.platform.machine import Machine
from simsched.platform.model import Host
from simsched.platform.outages import Outage
from simsched.results.energy.meter import (
    ACCOUNTS,
    DOWN,
    STATE_OF,
    Activity,
    Energy,
    EnergyMeter,
    Spans,
)
from simsched.results.energy.power_states import count_boots, not_awake
from simsched.runs.outage_table import each_outage

_METRICS = ("energy", *ACCOUNTS, "peak_power")
_MOST_SPEED_CHANGES = 2_000_000  # of all hosts together

SpeedCurve = tuple[Column, Column]  # times, and the share of its speed that a host has between them


@dataclass(frozen=True)
class HostHistory:
    """What happened to the workers, besides their work."""

    machine: Machine
    origin: float  # of the profiles
    window: tuple[float, float]  # from the first submission to the last finish
    outages: Sequence[Outage]
    speed_readings: SpeedReadings
    power_changes: Sequence[PowerChange] = ()
    counted_from: float = -math.inf  # boots and failures before this belong to the warm-up
    _curves: dict[int, SpeedCurve] = field(default_factory=dict)

    def measure(self, activities: Iterable[Activity], owners: int) -> Energy:
        changes = Spans()
        curves = self.speed_curves().items()
        if parts := [(np.full(len(s), host), t[:-1], t[1:], s - 1) for host, (t, s) in curves]:
            changes = Spans(*map(np.concatenate, zip(*parts, strict=True)))
        meter = EnergyMeter(self.machine.hosts, self.window, self._states(), changes)
        return meter.measure(activities, owners)

    def speed_curves(self) -> Mapping[int, SpeedCurve]:
        """For each worker with a speed profile."""
        hosts = {n: host for n, host in enumerate(self.machine.hosts) if host.speed_profile}
        for number, host in hosts.items():
            if number not in self._curves:
                dates, shares = zip(*self._speeds(host, len(hosts)), strict=True)
                times = np.append(dates, self.window[1]).clip(*self.window)
                self._curves[number] = times, np.array(shares)
        return self._curves

    def power_states(self) -> Table:
        types = {"time": "number", "processors": "text", "state": "text"}
        changes = from_rows(types, self.power_changes)
        return select(changes, np.argsort(changes["time"], kind="stable"))

    def _speeds(self, host: Host, hosts_with_profiles: int) -> list[tuple[float, float]]:
        profile, (first, last) = host.speed_profile, self.window
        assert profile
        if profile.is_random:
            return [(first, 1.0), *self.speed_readings.get(host.name, ())]
        changes = ((self.origin + d, share) for d, share in profile.changes(first - self.origin))
        most = max(len(profile.points), _MOST_SPEED_CHANGES // hosts_with_profiles)
        points = list(islice(takewhile(lambda change: change[0] < last, changes), most + 1))
        if len(points) <= most:
            return [(first, 1.0), *points]
        note("A speed profile repeats too often to follow, so the energy uses its mean.")
        dates, shares = np.array(points[: len(profile.points) + 1]).T
        return [(first, float(np.average(shares[:-1], weights=np.diff(dates))))]

    def _states(self) -> Spans:
        outages = each_outage(self.outages)
        ends = np.fmin(outages["up"], math.inf)
        states = Spans(outages["host"], outages["down"], ends, np.full(len(ends), DOWN))
        if not self.power_changes:
            return states
        off = not_awake(self.power_states(), np.array(self.machine.firsts))
        codes = sum(code * (off.state == name) for name, code in STATE_OF.items())
        return states.plus(Spans(off.host, off.start, off.end, np.asarray(codes)))


def bill_attempts(
    history: HostHistory, attempts: Table, cores: Column, compute_start: Column
) -> Energy | None:
    """Add `consumed_energy` to a table of tasks. An attempt holds its cores from its start."""
    hosts = history.machine.hosts
    if not any(host.wattage for host in hosts):
        return None
    ran = np.flatnonzero(~np.isnan(attempts["start"]))
    host = places_of(attempts["host"][ran], (each.name for each in hosts))
    finish = attempts["finish"][ran]
    held = Spans(host, attempts["start"][ran], finish, cores[ran])
    fetching = held._replace(end=np.fmin(compute_start[ran], finish))
    energy = history.measure([Activity(range(len(hosts)), ran, held, fetching)], len(cores))
    attempts["consumed_energy"] = energy.of_owners
    return energy


def energy_metrics_and_tables(
    history: HostHistory, energy: Energy | None
) -> tuple[dict[str, Any], dict[str, Table]]:
    metrics: dict[str, Any] = dict.fromkeys(_METRICS) | (energy.metrics if energy else {})
    tables = {"power": energy.power} if energy else {}
    metrics["boots"] = 0
    if history.power_changes:
        tables["power_states"] = history.power_states()
        measured = tables["power_states"]["time"] >= history.counted_from
        changes = select(tables["power_states"], measured)
        metrics["boots"] = count_boots(changes, np.array(history.machine.firsts))
    return metrics, tables

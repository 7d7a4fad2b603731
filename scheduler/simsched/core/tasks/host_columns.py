"""The columns of `hosts` that a score sees. Each is worked out only if the score asks for it."""

from functools import partial

import numpy as np

from simsched.base.columns import Column, read_only
from simsched.base.errors import choices_hint
from simsched.core.tasks.estimates import Estimates
from simsched.core.tasks.host_states import HostStates
from simsched.core.tasks.matching import Kind
from simsched.interface.power import POWER_COLUMNS, HostPower, needs_wattages, no_wattages
from simsched.interface.scores import Hosts
from simsched.platform.capabilities import HELD, PARTS

_ROW_OF = {
    prefix + name: (prefix, row)
    for prefix in ("", "free_", "spare_", "needed_")
    for row, name in enumerate(HELD)
}
_OF_THE_HOST = (
    "tasks",
    "tasks_without_cpu",
    "tasks_without_memory",
    "free_gpu_milli",
    *(f"free_{name}" for name in HELD),
    "asleep",
    "boot_wait",
)
_FOR_THE_TASK = (
    *(f"{word}_{name}" for word in ("spare", "needed") for name in HELD),
    *("can_start", "run_time", "queue_time", "fetch_bytes", "fetch_time"),
)


class HostColumns:
    def __init__(self, states: HostStates, estimates: Estimates, power: HostPower) -> None:
        self._states, self._estimates, self._power = states, estimates, power
        own, for_the_task = (POWER_COLUMNS, ["added_energy"]) if power.is_known else ((), [])
        self._own_names = dict.fromkeys([*states.resources, *_OF_THE_HOST, *own])
        self._names = dict.fromkeys([*self._own_names, *_FOR_THE_TASK, *for_the_task])
        self._counts = {
            "tasks": read_only(states.task_counts),
            "tasks_without_cpu": read_only(states.tasks_without_cpu),
            "tasks_without_memory": read_only(states.tasks_without_memory),
        }

    def of_all(self) -> Hosts:
        """Every host, with the columns that do not depend on a task."""
        return Hosts(self._own_column, None, self._own_names, self._states.now)

    def for_task(self, task: int, kind: Kind, rows: Column) -> Hosts:
        some = None if len(rows) == self._states.size else rows
        return Hosts(partial(self._column, task, kind), some, self._names, self._states.now)

    def _own_column(self, name: str) -> Column:
        states = self._states
        if name in _ROW_OF and name in self._own_names:
            prefix, row = _ROW_OF[name]
            amounts: Column = states.capacity[row]
            if prefix == "free_":
                amounts = np.maximum(states.left()[row], 0)
            return amounts / PARTS[row]
        if name in self._counts:
            return self._counts[name]
        if name == "free_gpu_milli":
            return read_only(states.free_gpus())
        if name in states.resources:
            return states.resources[name]
        if name == "boot_wait":
            return states.boot_waits()
        if name == "asleep":
            return self._asleep()
        if needs_wattages(name) and not self._power.is_known:
            raise no_wattages(name)
        if name in POWER_COLUMNS:
            return self._power.column(name, self._busy_cores(), self._asleep())
        hint = "it depends on a task" if name in self._names else choices_hint(name, self._names)
        raise AttributeError(f"hosts has no column {name!r}; {hint}")

    def _asleep(self) -> Column:
        states = self._states
        return states.sleep.asleep() if states.sleep else np.zeros(states.size, bool)

    def _busy_cores(self) -> Column:
        busy: Column = (self._states.capacity[0] - self._states.left()[0].clip(0)) / PARTS[0]
        return busy

    def _column(self, task: int, kind: Kind, name: str) -> Column:
        if name in self._own_names or name not in self._names:
            return self._own_column(name)
        states, offer = self._states, self._states.matcher.offer(kind)
        match name:
            case "can_start":
                return states.can_start(offer)
            case "run_time":
                return self._estimates.run_times(task, offer)
            case "added_energy":
                seconds, cores = self._estimates.run_times(task, offer), offer.need[0] / PARTS[0]
                return self._power.added_energy(self._busy_cores(), self._asleep(), cores, seconds)
            case "queue_time":
                return states.queue_times(kind)
            case "fetch_time":
                return states.copies.arrivals(states.inputs(task), states.now)
            case "fetch_bytes":
                inputs = states.inputs(task)
                lacking = (
                    states.copies.bytes_lacking(source, files) for _, source, files in inputs
                )
                return sum(lacking, np.zeros(states.size))
        prefix, row = _ROW_OF[name]
        amounts: Column = offer.need[row]
        if prefix == "spare_":
            amounts = states.left()[row] - amounts
        return amounts / PARTS[row]

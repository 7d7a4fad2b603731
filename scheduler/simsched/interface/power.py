"""What a score can see of the hosts' power. These are estimates, from nominal speeds."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from simsched.base.errors import InputError
from simsched.base.tables import Column
from simsched.platform.model import NO_SLEEP_STATES, NO_WATTAGE, Host, SleepStates, Wattage

POWER_COLUMNS = ("watts", "idle_watts", "full_watts")


def needs_wattages(column: str) -> bool:
    return column in (*POWER_COLUMNS, "added_energy")


def no_wattages(column: str) -> InputError:
    return InputError(
        f"the score needs hosts.{column}, but no worker has a wattage; "
        "give --watts, or the property wattage_per_state"
    )


class HostPower:
    """Every answer is infinite for a host that has no wattage."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self.is_known = any(host.wattage for host in hosts)
        self._hosts = hosts

    def column(self, name: str, busy_cores: Column, asleep: Column) -> Column:
        figures = self._figures
        if name == "watts":
            watts = np.where(asleep, figures["sleep_watts"], self._awake_watts(busy_cores))
        else:
            watts = figures[name.removesuffix("_watts")]
        return self._where_known(watts)

    def added_energy(
        self, busy_cores: Column, asleep: Column, cores: Column, seconds: Column
    ) -> Column:
        """The joules that each host would draw in addition, with a boot if it sleeps."""
        figures = self._figures
        others = np.minimum(busy_cores, figures["cores"] - cores)  # on a full host, it will wait
        without = np.where(asleep, figures["sleep_watts"], self._awake_watts(others))
        boot = asleep * figures["boot_time"] * (figures["boot_watts"] - figures["sleep_watts"])
        can_run = np.isfinite(seconds)
        joules = (self._awake_watts(others + cores) - without) * np.where(can_run, seconds, 0)
        return self._where_known(np.where(can_run, joules + boot, np.inf))

    def _awake_watts(self, busy_cores: Column) -> Column:
        idle, epsilon, full, cores = map(
            self._figures.__getitem__, ("idle", "epsilon", "full", "cores")
        )
        return np.where(busy_cores > 0, epsilon + busy_cores / cores * (full - epsilon), idle)

    def _where_known(self, values: Column) -> Column:
        return np.where(self._figures["is_known"], values, np.inf)

    @cached_property
    def _figures(self) -> dict[str, Column]:
        rows = [
            (
                *(host.cores, host.wattage is not None),
                *(host.wattage or NO_WATTAGE),
                *(host.sleep_states or NO_SLEEP_STATES),
            )
            for host in self._hosts
        ]
        names = "cores", "is_known", *Wattage._fields, *SleepStates._fields
        return dict(zip(names, np.array(rows, float).T, strict=True))

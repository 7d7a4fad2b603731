"""The way that data takes from one host to another."""

import math
from collections.abc import Mapping
from typing import Any

import simgrid

from simsched.base import units
from simsched.base.errors import InputError
from simsched.engine.child import ParentProcess
from simsched.platform.model import Host, Platform


class Routes:
    """Hosts with no route between them relay through the master, if both have one to it."""

    def __init__(
        self,
        platform: Platform,
        hosts: Mapping[Host, Any],
        parent: ParentProcess,
        tcp_window: float,
    ) -> None:
        """`tcp_window` is the bytes that a transfer can move in one round trip, or 0 for any."""
        self._platform = platform
        self._hosts = hosts
        self._parent = parent
        self._window = tcp_window if tcp_window > 0 else math.inf
        self._is_direct: dict[tuple[Host, Host], bool] = {}
        self._checked_for_the_window: set[tuple[Host, Host]] = set()
        self._has_noted_the_window = False

    def needs_relay(self, source: Host, target: Host) -> bool:
        """For a transfer that is about to start. It raises InputError if there is no way."""
        if self._has_direct(source, target):
            return False
        self._require_relay(source, target)
        self._parent.note(
            "Some workers have no route between them, so their data goes to the master's host, "
            f"{self._platform.master.name!r}, and then on from there."
        )
        return True

    def require_direct(self, source: Host, target: Host) -> None:
        if not self._has_direct(source, target):
            raise InputError(self._missing(source, target))

    def note_if_the_window_binds(self, source: Host, target: Host, size: float) -> None:
        """For a direct transfer that is about to start. One such note is enough for a run."""
        pair = source, target
        if size <= self._window or self._has_noted_the_window:
            return
        if pair in self._checked_for_the_window:
            return
        self._checked_for_the_window.add(pair)
        links, latency = self.links_between(source, target) or ([], 0.0)
        rate = self._rate_of_the_window(latency)
        if rate < _least_bandwidth(links):
            self._has_noted_the_window = True
            self._parent.note(
                f"SimGrid's TCP window of {self._window:,.0f} bytes holds some transfers under the "
                f"bandwidth of their links: from {source.name!r} to {target.name!r}, to "
                f"{units.with_prefix(rate, 'Bps')}. --cfg network/TCP-gamma:BYTES sets the window, "
                "and 0 lifts it."
            )

    def estimate(self, source: Host, target: Host) -> tuple[float, float]:
        """The latency, and the bandwidth that the links and the TCP window allow one transfer."""
        if found := self.links_between(source, target):
            links, latency = found
            return latency, min(_least_bandwidth(links), self._rate_of_the_window(latency))
        self._require_relay(source, target)
        master = self._platform.master
        legs = self.estimate(source, master), self.estimate(master, target)
        seconds_a_byte = sum(1 / bandwidth for _, bandwidth in legs)
        latency = sum(latency for latency, _ in legs)
        return latency, 1 / seconds_a_byte if seconds_a_byte else math.inf

    def links_between(self, source: Host, target: Host) -> tuple[list[Any], float] | None:
        """The links and the latency. With no route, SimGrid may throw, crash or say nothing."""
        self._parent.suspect = self._missing(source, target)
        try:
            links, latency = self._hosts[source].route_to(self._hosts[target])
        except (ValueError, RuntimeError, IndexError, simgrid.AssertionError):
            return None
        finally:
            self._parent.suspect = ""
        return (links, latency) if links or latency > 0 else None

    def _rate_of_the_window(self, latency: float) -> float:
        return self._window / (2 * latency) if latency else math.inf

    def _has_direct(self, source: Host, target: Host) -> bool:
        if source.cluster and source.cluster == target.cluster:
            return True
        if (source, target) not in self._is_direct:
            self._is_direct[source, target] = self.links_between(source, target) is not None
        return self._is_direct[source, target]

    def _require_relay(self, source: Host, target: Host) -> None:
        master = self._platform.master
        if not (self._has_direct(source, master) and self._has_direct(master, target)):
            raise InputError(self._missing(source, target))

    def _missing(self, source: Host, target: Host) -> str:
        path = self._platform.path
        unplaced = self._platform.without_coordinates
        if part := unplaced.get(source.name) or unplaced.get(target.name):
            return (
                f"{path}: {source.name!r} must send data to {target.name!r}, but {part} has no "
                "coordinates in its Vivaldi zone; put the hosts straight in that zone, each with "
                'coordinates="X Y HEIGHT"'
            )
        return (
            f"{path}: no route from {source.name!r} to {target.name!r}, which must exchange data; "
            "add one"
        )


def _least_bandwidth(links: list[Any]) -> float:
    return min((link.bandwidth for link in links), default=math.inf)

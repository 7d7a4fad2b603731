"""Where the master sits if no host is marked as its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from simsched.files.xmlfile import Element
from simsched.platform.hosts import names_under
from simsched.platform.model import Host

_PARTS = ("host", "zone", "cluster")
_ROUTES = ("route", "zoneRoute", "bypassRoute", "bypassZoneRoute")


def seat_of_the_master(root: Element, workers: list[Host], hosts: Iterable[Host]) -> Host:
    """The first worker with routes to all the others, or else another such host.

    Data relays through the master, so in a star it must sit on the hub.
    """
    names = {host.name for host in workers}
    cut_off = {name for zone in root.iter("zone") for name in _lacking_routes(zone, names)}
    return next((host for host in chain(workers, hosts) if host.name not in cut_off), workers[0])


def _lacking_routes(zone: Element, workers: set[str]) -> Iterator[str]:
    """The hosts that this zone leaves with no route to or from some worker in it."""
    parts = list(zone.iterchildren(*_PARTS))
    if zone.get("routing", "").lower() != "full" or len(parts) < 2:
        return  # other kinds of zone find their own routes
    hosts_of = {part.get("id"): names_under(part) for part in parts}
    working = {part for part, names in hosts_of.items() if not workers.isdisjoint(names)}
    neighbours = _neighbours_both_ways(zone)
    for part, names in hosts_of.items():
        if not working <= neighbours[part] | {part}:
            yield from names


def _neighbours_both_ways(zone: Element) -> defaultdict[str | None, set[str | None]]:
    pairs = set()
    for route in zone.iterchildren(*_ROUTES):
        pairs.add((route.get("src"), route.get("dst")))
        if route.get("symmetrical", "YES").upper() == "YES":
            pairs.add((route.get("dst"), route.get("src")))
    neighbours: defaultdict[str | None, set[str | None]] = defaultdict(set)
    for source, target in pairs:
        if (target, source) in pairs:
            neighbours[source].add(target)
    return neighbours

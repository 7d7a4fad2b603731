"""What SimGrid needs of particular kinds of zone, and does not say plainly when it is missing."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from lxml import etree

from simsched.base import units
from simsched.base.errors import InputError
from simsched.files.xmlfile import Element, attribute, fault
from simsched.platform.hosts import names_under

_LEAST_HEIGHT = 1e-9  # in milliseconds; SimGrid aborts on a route with no link and no latency

_OPPOSITE = {"UP": "DOWN", "DOWN": "UP"}


def refuse_mixed_zones(root: Element) -> None:
    """A zone holds either hosts, or clusters and other zones."""
    if (stray := next(root.iterchildren("host", "router", "link"), None)) is not None:
        raise fault(stray, 'it is in no zone; wrap the hosts in <zone id="..." routing="Full">')
    for zone in root.iter("zone"):
        group = next(zone.iterchildren("zone", "cluster", "peer"), None)
        host = next(zone.iterchildren("host", "cabinet", "router"), None)
        if group is not None and host is not None:
            raise fault(
                host,
                f"SimGrid allows none beside a <{group.tag}>; wrap the hosts and routers in a "
                '<zone id="..." routing="Full"> of their own',
            )


def tidy_coordinates(root: Element) -> None:
    for element in root.iter("host", "peer", "router"):
        if element.get("coordinates"):
            x, y, height = attribute(element, "coordinates", _coordinates)
            element.set("coordinates", f"{x!r} {y!r} {height or _LEAST_HEIGHT!r}")


def hosts_without_coordinates(root: Element) -> dict[str, str]:
    """For each host that a Vivaldi zone cannot place, the part of the zone that lacks them."""
    return {
        name: f"<{part.tag}> {part.get('id')!r}"
        for zone in root.iter("zone")
        if zone.get("routing", "").lower() == "vivaldi"
        for part in zone.iterchildren("host", "peer", "zone", "cluster")
        if not part.get("coordinates")
        for name in names_under(part)
    }


def wifi_stations(root: Element) -> dict[str, list[str]]:
    """For each Wi-Fi link, the hosts of its zone."""
    return {
        attribute(link, "id", str): names_under(zone)
        for zone in root.iter("zone")
        for link in zone.iterchildren("link")
        if link.get("sharing_policy") == "WIFI" or zone.get("routing", "").lower() == "wifi"
    }


def _coordinates(text: str) -> list[float]:
    if len(numbers := text.split()) != 3:
        raise InputError(f'cannot read {text!r}; expected three numbers, such as "10.5 -3 0"')
    return list(map(units.signed(units.number), numbers))


@dataclass(frozen=True)
class _Hop:
    source: str
    target: str
    exit: str
    entry: str
    links: tuple[tuple[str, str], ...]  # (id, direction)
    element: Element


def add_bypasses(root: Element) -> None:
    """Keep routes through nested zones from crashing SimGrid 4.1.

    It crashes on a route whose gateway lies in a zone inside the zone that the route names, which
    is how Grid'5000 and most trees are written. Bypass routes take a path through its code that
    works, so such a zone gets one for each pair of its children, which covers the first hop.
    """
    for zone in root.iter("zone"):
        routes = zone.findall("zoneRoute")
        nesting = {z.get("id") for z in zone.iterchildren("zone") if z.xpath("zone|cluster")}
        if any(route.get(end) in nesting for route in routes for end in ("src", "dst")):
            _bypass_all_pairs(zone, [hop for route in routes for hop in _hops(route)])


def _hops(route: Element) -> list[_Hop]:
    source, target, out, into = (route.get(k, "") for k in ("src", "dst", "gw_src", "gw_dst"))
    links = tuple((link.get("id", ""), link.get("direction", "NONE")) for link in route)
    back = tuple((name, _OPPOSITE.get(way, way)) for name, way in reversed(links))
    hops = [_Hop(source, target, out, into, links, route)]
    if route.get("symmetrical", "YES").upper() == "YES":
        hops.append(_Hop(target, source, into, out, back, route))
    return hops


def _bypass_all_pairs(zone: Element, hops: list[_Hop]) -> None:
    declared = {(e.get("src"), e.get("dst")) for e in zone.iterchildren("bypassZoneRoute")}
    into: defaultdict[str, list[_Hop]] = defaultdict(list)
    for hop in hops:
        into[hop.target].append(hop)
    direct_only = zone.get("routing", "").lower() == "full"
    for target in list(into):
        towards = {h.source: h for h in into[target]} if direct_only else _first_hops(into, target)
        for source, first in towards.items():
            if source == target or (source, target) in declared:
                continue
            last, links = first, first.links
            while last.target != target and towards[last.target].exit == last.entry:
                last = towards[last.target]
                links += last.links
            ends = {"src": source, "dst": target, "gw_src": first.exit, "gw_dst": last.entry}
            bypass = etree.SubElement(zone, "bypassZoneRoute", ends)
            for name, direction in links:
                etree.SubElement(bypass, "link_ctn", id=name, direction=direction)
            for added in bypass.iter():
                added.sourceline = min(first.element.sourceline, 65535)  # type: ignore[call-overload]


def _first_hops(into: defaultdict[str, list[_Hop]], target: str) -> dict[str, _Hop]:
    """From each zone, the first hop of a path with the fewest links, as SimGrid counts cost."""
    towards: dict[str, _Hop] = {}
    costs = {target: 0}
    frontier = [(0, target)]
    while frontier:
        cost, zone = heapq.heappop(frontier)
        for hop in into[zone]:
            through = cost + len(hop.links)
            if through < costs.get(hop.source, through + 1):
                costs[hop.source] = through
                towards[hop.source] = hop
                heapq.heappush(frontier, (through, hop.source))
    return towards

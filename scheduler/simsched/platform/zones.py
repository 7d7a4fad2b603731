"""What SimGrid needs of particular kinds of zone, and does not say plainly when it is missing."""

from simsched.base import units
from simsched.base.errors import InputError
from simsched.files.xmlfile import Element, attribute, fault
from simsched.platform.hosts import names_under

_LEAST_HEIGHT = 1e-9  # in milliseconds; SimGrid aborts on a route with no link and no latency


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

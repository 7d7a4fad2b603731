"""Bringing platforms and deployments of version 3 and 4 up to version 4.1."""

import os
import re
from contextlib import suppress
from pathlib import Path

from lxml import etree

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, listing
from simsched.base.notes import note
from simsched.files.xmlfile import Element, attribute, fault, read_xml
from simsched.platform.normalise import PROLOGUE, QUANTITIES

_TAGS = {
    "AS": "zone",
    "ASroute": "zoneRoute",
    "bypassASroute": "bypassZoneRoute",
    "process": "actor",
}
_ATTRIBUTES = {"power": "speed", "availability_file": "speed_file"}
_VALUES = {
    ("sharing_policy", "FULLDUPLEX"): "SPLITDUPLEX",
    ("kind", "POWER"): "SPEED",
}
_SETTINGS = {
    "maxmin/precision": "precision/work-amount",
    "surf/precision": "precision/timing",
    "workstation/model": "host/model",
}
# SimGrid has removed these values or settings, and does what they asked for without them.
_RETIRED_DEFAULTS = {("host/model", "compound"), ("host/model", "CLM03")}
_ROUTINGS = ("Full", "Floyd", "Dijkstra", "DijkstraCache", "Cluster", "Vivaldi", "Wifi", "None")
_UNSUPPORTED = {
    "include": "SimGrid no longer includes files; paste its content here",
    "random": "SimGrid no longer draws values; write them out",
}
_STORAGE = ("storage_type", "storage", "mount")  # SimGrid dropped it, and no run here uses disks
# These concern how SimGrid runs its actors and keeps time, which simsched decides; or what no run
# here has: MPI programs, MSG, virtual machines, storage and SimGrid's own traces.
_UNUSED_SETTINGS = re.compile(
    r"contexts/.*|precision/timing|network/coordinates|smpi/(?!.*factor).*"
    r"|surf/nthreads|verbose-exit|clean-atexit|(msg|vm|vm-workstation|storage|viva|triva)/.*"
    r"|tracing(/.*)?"
)


def upgrade_tree(root: Element) -> list[str]:
    """Change the tree in place, and return what was dropped from it."""
    if attribute(root, "version", units.number, 4.1) < 3:
        raise fault(root, "versions before 3 are not supported; use SimGrid's simgrid_update_xml")
    root.set("version", "4.1")
    dropped = []
    for element in list(root.iter("*")):
        element.tag = _TAGS.get(element.tag, element.tag)
        if element.tag in _UNSUPPORTED:
            raise fault(element, _UNSUPPORTED[element.tag])
        _upgrade_attributes(element)
        if (name := _obsolete(element)) and (parent := element.getparent()) is not None:
            parent.remove(element)
            dropped.append(name)
    return dropped


def _upgrade_attributes(element: Element) -> None:
    pairs = [(_ATTRIBUTES.get(str(name), str(name)), str(value)) for name, value in element.items()]
    element.attrib.clear()
    for name, value in pairs:
        if name in QUANTITIES and value:
            value = ",".join(
                _with_unit(part.strip(), QUANTITIES[name][1]) for part in value.split(",")
            )
        element.set(name, _VALUES.get((name, value), value))
    if element.tag in ("cluster", "cabinet"):
        for name in ("prefix", "suffix"):
            element.set(name, element.get(name, ""))
    if element.tag in ("host", "link"):
        if str(element.attrib.pop("state", "ON")).upper() != "ON":
            raise fault(element, "SimGrid no longer has state; give a state_file that begins `0 0`")
        if attribute(element, "availability", units.number, 1.0) != 1:
            raise fault(element, "SimGrid no longer has availability; multiply the speed by it")
        element.attrib.pop("availability", "")
    if element.tag == "link":  # SimGrid no longer takes a missing latency for 0
        element.set("latency", element.get("latency", "0s"))
    if element.tag == "route" and element.get("src") == element.get("dst"):
        element.set("symmetrical", "NO")
    routing = element.get("routing", "Full")
    if routing.lower() not in map(str.lower, _ROUTINGS):
        raise fault(
            element, f"SimGrid has no routing {routing!r}; {choices_hint(routing, _ROUTINGS)}"
        )


def _with_unit(text: str, unit: str) -> str:
    with suppress(InputError):
        units.number(text)
        return text + unit
    return text


def _obsolete(element: Element) -> str | None:
    """What to call the element, if no run can use it."""
    if element.tag == "prop" and getattr(element.getparent(), "tag", "") == "config":
        return _obsolete_setting(element)
    # A route from a zone to itself was never followed, and is now an error.
    if element.tag == "zoneRoute" and element.get("src") == element.get("dst"):
        return "a route from a zone to itself"
    return f"<{element.tag}>" if element.tag in _STORAGE else None


def _obsolete_setting(prop: Element) -> str | None:
    written = prop.get("id", "").replace("_", "-")  # SimGrid now spells settings with dashes
    name = _SETTINGS.get(written, written)
    value = prop.get("value", "").strip()
    prop.set("id", name)
    if name == "network/sender-gap":
        if attribute(prop, "value", units.number):
            raise fault(
                prop, "SimGrid has removed the gap between a sender's messages; set it to 0"
            )
        return f"the setting {name}"
    if (name, value) in _RETIRED_DEFAULTS:
        return f"the setting {name}:{value}"
    return f"the setting {name}" if _UNUSED_SETTINGS.fullmatch(name) else None


def upgraded_text(path: Path, folder: Path) -> str:
    """The upgraded file, with its comments, and with profile names that work from `folder`."""
    root = read_xml(path, "platform", keep_comments=True)
    if dropped := dict.fromkeys(upgrade_tree(root)):
        note(f"left out: {listing(dropped, 20)}.", path)
    for element in root.iter("*"):
        for name in map(str, element.keys()):
            if name.endswith("file") and (value := element.get(name)):
                element.set(name, os.path.relpath(path.parent / value, folder))
    above = reversed(list(root.itersiblings(preceding=True)))
    return PROLOGUE + "".join(
        f"{etree.tostring(part, encoding='unicode')}\n" for part in (*above, root)
    )

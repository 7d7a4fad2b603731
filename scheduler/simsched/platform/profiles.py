"""SimGrid's profiles: values that change with time."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from simsched.common import units
from simsched.common.errors import InputError, choices_hint, located
from simsched.common.files import read_text
from simsched.common.xmlfile import Element, attribute, fault, place_of

_KINDS_BY_ATTRIBUTE = {
    "host": {"speed_file": "SPEED", "state_file": "HOST_AVAIL"},
    "link": {"bandwidth_file": "BANDWIDTH", "latency_file": "LATENCY", "state_file": "LINK_AVAIL"},
}
_KINDS_BY_ATTRIBUTE["peer"] = _KINDS_BY_ATTRIBUTE["host"]
_LAWS = {"DET", "NORM", "NORMAL", "GAUSS", "GAUSSIAN", "EXP", "EXPONENTIAL", "UNIF", "UNIFORM"}
_NEARLY_STOPPED = 1e-9  # SimGrid aborts on a speed of 0


@dataclass(frozen=True)
class Profile:
    points: tuple[tuple[float, float], ...]  # (date, value)
    period: float | None
    random_text: str = ""  # a profile drawn from random laws, which only SimGrid can follow

    def changes(self) -> Iterator[tuple[float, float]]:
        for cycle in itertools.count() if self.period else [0]:
            for date, value in self.points:
                yield cycle * (self.period or 0) + date, value

    def next_change(self, after: float) -> float:
        if self.random_text:
            return after + 1
        cycle = after // self.period * self.period if self.period else 0
        dates = [cycle + date for date, _ in self.points]
        dates += [date + self.period for date in dates] if self.period else []
        return next((date for date in dates if date > after), math.inf)

    @property
    def zero_from(self) -> float:
        """The date after which the value is 0 for good."""
        tail = list(itertools.takewhile(lambda point: point[1] == 0, reversed(self.points)))
        lasts = tail and (not self.period or len(tail) == len(self.points))
        return tail[-1][0] if lasts else math.inf

    def text(self, kind: str) -> str:
        least = _NEARLY_STOPPED if kind in ("SPEED", "BANDWIDTH") else 0.0
        lines = [f"{date!r} {max(value, least)!r}" for date, value in self.points]
        if self.period:
            lines.append(f"PERIODICITY {self.period!r}")
        return self.random_text or "\n".join(lines)


@dataclass(frozen=True)
class Attachment:
    kind: str
    target: str
    profile: Profile
    element: Element


def parse_profile(text: str, source: object, period: float = 0) -> Profile:
    points: list[tuple[float, float]] = []
    delay = None
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words or words[0][0] in "#%":
            continue
        if words[0] == "STOCHASTIC" or _LAWS.intersection(words):
            return Profile((), None, text)
        with located(f"{source}, line {number}"):
            if len(words) != 2:
                raise InputError(f"cannot read {line.strip()!r}; expected a date and a value")
            if words[0] == "PERIODICITY":
                period = units.number(words[1])
            elif words[0] == "LOOPAFTER":
                delay = units.number(words[1])
            else:
                points.append((units.number(words[0]), units.number(words[1])))
                if len(points) > 1 and points[-1][0] < points[-2][0]:
                    raise InputError("this date is before the one above; sort the lines")
    if not points:
        raise InputError(f"{source}: the profile is empty; give lines of a date and a value")
    if delay is not None:
        period = points[-1][0] + delay
    if 0 < period < points[-1][0]:
        raise InputError(f"{source}: the period ends before the last date; make it longer")
    return Profile(tuple(points), period or None)


def take_profiles(root: Element, folder: Path, files: dict[str, Path]) -> list[Attachment]:
    """Remove every profile from the tree, and add the files that they came from to `files`."""
    parsed: dict[tuple[str, float], Profile] = {}

    def from_file(element: Element, name: str, period: float = 0) -> Profile:
        if (name, period) not in parsed:
            path = files[f"profile {name}"] = folder / name
            with located(place_of(element)):
                parsed[name, period] = parse_profile(read_text(path, "replace"), path, period)
        return parsed[name, period]

    attachments = []
    for element in root.iter("host", "peer", "link"):
        for key, kind in _KINDS_BY_ATTRIBUTE[element.tag].items():
            if name := str(element.attrib.pop(key, "")):
                target = attribute(element, "id", str)
                attachments.append(Attachment(kind, target, from_file(element, name), element))

    traces = {}
    for element in root.iter("trace"):
        period = max(0, attribute(element, "periodicity", _period, 0.0))
        traces[attribute(element, "id", str)] = (
            from_file(element, name, period)
            if (name := element.get("file", ""))
            else parse_profile(element.text or "", f"{place_of(element)}: <trace>", period)
        )
    for element in root.iter("trace_connect"):
        if (name := attribute(element, "trace", str)) not in traces:
            raise fault(element, f"no trace is named {name!r}; {choices_hint(name, traces)}")
        kind, target = element.get("kind", "HOST_AVAIL"), attribute(element, "element", str)
        attachments.append(Attachment(kind, target, traces[name], element))
    return attachments


def _period(text: str) -> float:
    return 0.0 if text.strip().startswith("-") else units.number(text)

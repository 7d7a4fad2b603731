"""SimGrid's profiles: values that change with time."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, located
from simsched.files.disk import read_text
from simsched.files.xmlfile import Element, attribute, fault, place_of

_KINDS_BY_ATTRIBUTE = {
    "host": {"speed_file": "SPEED", "state_file": "HOST_AVAIL"},
    "link": {"bandwidth_file": "BANDWIDTH", "latency_file": "LATENCY", "state_file": "LINK_AVAIL"},
}
_KINDS_BY_ATTRIBUTE["peer"] = _KINDS_BY_ATTRIBUTE["host"]
# Each law, and how many numbers follow its name.
_LAWS = {
    "DET": 1,
    "EXP": 1,
    "EXPONENTIAL": 1,
    "UNIF": 2,
    "UNIFORM": 2,
    "NORM": 2,
    "NORMAL": 2,
    "GAUSS": 2,
    "GAUSSIAN": 2,
}
NEARLY_STOPPED = 1e-9  # SimGrid aborts on a speed of 0
_LEAST_BANDWIDTH = 1e-3  # under this, rounding in SimGrid keeps a transfer from ever resuming


class _Law(NamedTuple):
    name: str
    numbers: tuple[float, ...]

    @property
    def highest(self) -> float:
        """No draw is above this, in practice."""
        if self.name.startswith("EXP"):
            return 50 / self.numbers[0] if self.numbers[0] else math.inf
        if self.name.startswith(("NORM", "GAUSS")):
            return self.numbers[0] + 10 * self.numbers[1]
        return max(self.numbers)

    def text(self, least: float = 0.0) -> str:
        numbers = self.numbers if any(self.numbers) else [least] * len(self.numbers)
        return " ".join([self.name, *map(repr, numbers)])


@dataclass(frozen=True)
class Profile:
    points: tuple[tuple[float, float], ...]  # (date, value)
    period: float | None
    # For a profile that only SimGrid can follow: its keywords, and the laws of each date and value.
    keywords: tuple[str, ...] = ()
    laws: tuple[tuple[_Law, _Law], ...] = ()

    @property
    def is_random(self) -> bool:
        return bool(self.laws)

    def changes(self, since: float = 0.0) -> Iterator[tuple[float, float]]:
        """They begin early enough to give the value at `since`."""
        period = self.period or 0
        for cycle in itertools.count(max(0, int(since // period) - 1)) if period else [0]:
            for date, value in self.points:
                yield cycle * period + date, value

    def next_change(self, after: float) -> float:
        if self.is_random:
            return after + 1
        cycle = after // self.period * self.period if self.period else 0
        dates = [cycle + date for date, _ in self.points]
        dates += [date + self.period for date in dates] if self.period else []
        return next((date for date in dates if date > after), math.inf)

    @property
    def zero_from(self) -> float:
        """The date after which the value is 0 for good."""
        if self.is_random:
            loops = self.period or any(word.startswith("LOOP") for word in self.keywords)
            lasting = self.laws if loops else self.laws[-1:]
            is_zero = not any(value.highest for _, value in lasting)
            return sum(date.highest for date, _ in self.laws) if is_zero else math.inf
        tail = list(itertools.takewhile(lambda point: point[1] == 0, reversed(self.points)))
        lasts = tail and (not self.period or len(tail) == len(self.points))
        return tail[-1][0] if lasts else math.inf

    def text(self, kind: str) -> str:
        least = {"SPEED": NEARLY_STOPPED, "BANDWIDTH": _LEAST_BANDWIDTH}.get(kind, 0.0)
        lines = [
            *self.keywords,
            *(f"{date.text()} {value.text(least)}" for date, value in self.laws),
            *(f"{date!r} {max(value, least)!r}" for date, value in self.points),
        ]
        if self.period:
            lines.append(f"PERIODICITY {self.period!r}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Attachment:
    kind: str
    target: str
    profile: Profile
    element: Element


def parse_profile(text: str, source: object, period: float = 0) -> Profile:
    """Each line is a date and a value. After STOCHASTIC, a date counts from the one above."""
    entries: list[tuple[_Law, _Law]] = []
    delay: float | None = None
    is_stochastic = False
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := re.split("[#%]", line)[0].split()):
            continue
        with located(f"{source}, line {number}"):
            if words[0] == "STOCHASTIC":
                is_stochastic = True
                delay = (delay or 0) if "LOOP" in words else delay
            elif words[0] == "PERIODICITY" and len(words) == 2:
                period = units.number(words[1])
            elif words[0] == "LOOPAFTER" and len(words) == 2:
                delay = units.number(words[1])
            else:
                entries.append(_entry(words))
                dates = [date.numbers for date, _ in entries[-2:]]
                if not is_stochastic and dates != sorted(dates):
                    raise InputError("this date is before the one above; sort the lines")
    with located(source):
        return _profile(entries, is_stochastic, period, delay)


def _entry(words: list[str]) -> tuple[_Law, _Law]:
    """The laws of a date and of a value. A bare number is short for DET and that number."""
    laws, rest = [], words
    while rest:
        name, *rest = rest if rest[0] in _LAWS else ["DET", *rest]
        laws.append(_Law(name, tuple(map(units.number, rest[: _LAWS[name]]))))
        rest = rest[_LAWS[name] :]
    if len(laws) != 2 or len(laws[1].numbers) != _LAWS[laws[1].name]:
        raise InputError(f"cannot read {' '.join(words)!r}; expected a date and a value")
    return laws[0], laws[1]


def _profile(
    entries: list[tuple[_Law, _Law]], is_stochastic: bool, period: float, delay: float | None
) -> Profile:
    if not entries:
        raise InputError("the profile is empty; give lines of a date and a value")
    if is_stochastic and period:
        raise InputError("a stochastic profile has no period; write STOCHASTIC LOOP to repeat it")
    dates = [date.numbers[0] for date, _ in entries]
    if is_stochastic:
        dates = list(itertools.accumulate(dates))
    if 0 < period < dates[-1] and delay is None:
        raise InputError("the period ends before the last date; make it longer")
    if any(law.name != "DET" for entry in entries for law in entry):
        keywords = ["STOCHASTIC"] if is_stochastic else []
        if delay is not None:
            return Profile((), None, (*keywords, f"LOOPAFTER {delay!r}"), tuple(entries))
        return Profile((), period or None, tuple(keywords), tuple(entries))
    if delay is not None:
        period = dates[-1] + delay
    values = [value.numbers[0] for _, value in entries]
    return Profile(tuple(zip(dates, values, strict=True)), period or None)


def take_profiles(root: Element, folder: Path, files: dict[str, Path]) -> list[Attachment]:
    """Remove every profile from the tree, and add the files that they came from to `files`."""
    parsed: dict[tuple[str, float], Profile] = {}

    def from_file(element: Element, name: str, period: float = 0) -> Profile:
        if (name, period) not in parsed:
            path = files[f"profile {name}"] = folder / name
            with located(place_of(element)):
                parsed[name, period] = parse_profile(read_text(path), path, period)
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
        kind = element.get("kind", "HOST_AVAIL")
        target = attribute(element, "element", str)
        attachments.append(Attachment(kind, target, traces[name], element))
    return _with_dead_links_off(attachments)


def _with_dead_links_off(attachments: list[Attachment]) -> list[Attachment]:
    """A link whose bandwidth is 0 for good goes off, or its transfers would crawl to their end."""
    result = list(attachments)
    states = {a.target: a for a in attachments if a.kind == "LINK_AVAIL"}
    for attached in attachments:
        if attached.kind == "BANDWIDTH" and (end := attached.profile.zero_from) < math.inf:
            before = []
            if state := states.get(attached.target):
                result.remove(state)
                for change in state.profile.changes():
                    if change[0] >= end:
                        break
                    before.append(change)
            off = Profile((*before, (end, 0.0)), None)
            result.append(Attachment("LINK_AVAIL", attached.target, off, attached.element))
    return result


def _period(text: str) -> float:
    return 0.0 if text.strip().startswith("-") else units.number(text)

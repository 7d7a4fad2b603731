"""Times and amounts in the units that people read. The report's words.js writes them alike."""

from datetime import UTC, datetime
from typing import NamedTuple

from simsched.base.bounds import clock_origin
from simsched.base.units import plain, rounded

LONGEST_IN_SECONDS = 120
_PARTS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_LAST_DATE = 253_370_764_800  # 9999-01-01


class Unit(NamedTuple):
    name: str
    size: float = 1.0  # in the base unit

    def text(self, value: float) -> str:
        """`value` is in the base unit."""
        return f"{rounded(value / self.size)} {self.name}".strip()


# For each base unit: the larger ones, and the least amount that is given in each.
_LARGER: dict[str, list[tuple[Unit, float]]] = {
    "s": [(Unit("d", 86400), 4 * 86400), (Unit("h", 3600), 2 * 3600), (Unit("min", 60), 600)],
    "J": [(Unit("MWh", 3.6e9), 3.6e10), (Unit("kWh", 3.6e6), 3.6e6), (Unit("Wh", 3600), 3600)],
    "W": [(Unit("MW", 1e6), 1e6), (Unit("kW", 1e3), 1e3)],
    "B": [(Unit(f"{p}B", 1000.0**n), 1000.0**n) for n, p in zip((4, 3, 2, 1), "TGMk", strict=True)],
}


def unit_for(base: str, typical: float) -> Unit:
    """One unit for a column or an axis of such amounts."""
    fitting = (unit for unit, least in _LARGER.get(base, ()) if abs(typical) >= least)
    return next(fitting, Unit(base))


def amount_text(value: float, base: str) -> str:
    if base == "s":
        return duration_text(value)
    return unit_for(base, value).text(value)


def duration_text(seconds: float) -> str:
    """To two units, as in 45 s, 12 min 30 s or 1 d 16 h."""
    if seconds < LONGEST_IN_SECONDS:
        return f"{rounded(seconds)} s"
    step = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return _in_parts(int(seconds / step + 0.5) * step)


def moment_text(time: float) -> str:
    """A time on a workload's clock, to the second: 1 d 15 h 36 min 30 s, or a date in UTC."""
    if time < LONGEST_IN_SECONDS:
        return f"{plain(time)} s"
    if is_a_date(time):
        return f"{datetime.fromtimestamp(int(time + 0.5), UTC):%Y-%m-%d %H:%M:%S}"
    return _in_parts(int(time + 0.5))


def is_a_date(time: float) -> bool:
    return bool(clock_origin(time)) and time < _LAST_DATE


def _in_parts(seconds: int) -> str:
    parts = []
    for name, size in _PARTS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {name}")
    return " ".join(parts)

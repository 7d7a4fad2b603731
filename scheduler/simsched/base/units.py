"""Values as people write them: 2Gf, 64MiB, 90min, or a list of names."""

import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

from simsched.base.bounds import MAX_BYTES
from simsched.base.errors import InputError

_DECIMAL = {"": 1.0, "K": 1e3} | {p: 1000.0**n for n, p in enumerate("kMGTPEZY", 1)}
_BINARY = {f"{p}i": 1024.0**n for n, p in enumerate("KMGTPEZY", 1)}
_SPELLED = {p: 1000.0**n for n, p in enumerate(["kilo", "mega", "giga", "tera", "peta", "exa"], 1)}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([A-Za-zµ/]*)\s*")


@dataclass(frozen=True)
class Dimension:
    """Calling it turns a number, or text with one of its units, into the base unit."""

    example: str
    units: dict[str, float]
    most: float = sys.float_info.max

    def __call__(self, value: object, *, positive: bool = False) -> float:
        if (
            isinstance(value, int | float)
            and not isinstance(value, bool)
            and 0 < value <= self.most
        ):
            return float(value)
        match = _QUANTITY.fullmatch(str(value))
        if not match or (match[2] and match[2] not in self.units):
            raise InputError(f"cannot read {value!r}; expected {self.example}")
        amount = float(match[1]) * self.units.get(match[2], 1.0)
        if amount > self.most:
            raise InputError(f"{value!r} is too large; use at most {self.most:.3g}")
        if amount < 0 or (positive and amount == 0):
            raise InputError(f"{value!r} must be {'above zero' if positive else 'zero or more'}")
        return amount

    def positive(self, value: object) -> float:
        return self(value, positive=True)


def _prefixed(prefixes: dict[str, float], bases: dict[str, float]) -> dict[str, float]:
    return {p + base: scale * size for p, scale in prefixes.items() for base, size in bases.items()}


number = Dimension("a number, such as 1.5", {})
factor = Dimension("a factor, such as 1.5", {}, 1e9)
_amount = Dimension("a number, such as 2 or 0.5", {}, 1e12)
flops = Dimension(
    "flops, such as 2Gf or 2e9",
    _prefixed(_DECIMAL | _SPELLED, dict.fromkeys(["f", "F", "flop", "flops", "Flops"], 1.0)),
)
size = Dimension(
    "a size, such as 64MiB or 2GB", _prefixed(_DECIMAL | _BINARY, {"B": 1.0}), MAX_BYTES
)
# Slurm's 4G, PBS's 4gb and Kubernetes's 4Gi are all binary.
_SCHEDULERS_SIZES = {
    spelling: 1024.0**power
    for power, p in enumerate("KMGTP", 1)
    for spelling in (p, p.lower(), f"{p.lower()}b", f"{p}b", f"{p}i", f"{p.lower()}ib")
}
memory = Dimension("memory, such as 4GiB or 4G", size.units | _SCHEDULERS_SIZES | {"b": 1.0})
bandwidth = Dimension(
    "a bandwidth, such as 125MBps or 10Gbps",
    _prefixed(_DECIMAL | _BINARY, {"Bps": 1.0, "B/s": 1.0, "bps": 0.125}),
)
seconds = Dimension(
    "a duration, such as 30s, 90min or 2h",
    {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
    | {"m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "w": 604800.0},
)
watts = Dimension("watts, such as 95 or 1.2kW", {"W": 1.0, "kW": 1e3}, 1e12)


def wattage(value: object) -> tuple[float, float, float]:
    """SimGrid's idle:epsilon:full. With two values, epsilon equals idle."""
    parts = value if isinstance(value, tuple | list) else str(value).split(":")
    if len(parts) not in (2, 3):
        raise InputError(
            f"cannot read {value!r}; expected IDLE:FULL or IDLE:EPSILON:FULL, such as 95:190"
        )
    return watts(parts[0]), watts(parts[-2]), watts(parts[-1])


def whole(value: object, least: int = 0) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and value >= least:
        return value
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[2] or not float(match[1]).is_integer() or float(match[1]) < least:
        raise InputError(f"cannot use {value!r}; expected a whole number from {least} up")
    return int(float(match[1]))


def whole_bytes(value: object) -> float:
    """Memory. It is rounded, so that sums of them are exact."""
    return float(round(memory(value)))


def signed(convert: Callable[[str], float]) -> Callable[[str], float]:
    def read(text: str) -> float:
        is_negative = text.startswith(("-", "\N{MINUS SIGN}")) and len(text) > 1
        return -convert(text[1:]) if is_negative else convert(text)

    return read


def count(value: object) -> int:
    return whole(value, 1)


def fraction(value: object) -> float:
    if (amount := number(value)) > 1:
        raise InputError(f"{value!r} is over 1; expected a fraction, such as 0.1")
    return amount


def thousandths(value: object) -> float:
    """An amount that is counted in thousandths, such as 0.25. A whole one is an int."""
    amount = _amount(value)
    if abs(amount * 1000 - round(amount * 1000)) > 1e-6 or 0 < amount < 0.0005:
        raise InputError(f"{value!r} is finer than a thousandth; round it to three decimals")
    return int(amount) if amount.is_integer() else round(amount, 3)


def cores(value: object) -> float:
    if not (amount := thousandths(value)):
        raise InputError(f"cannot use {value!r}; a task takes at least 0.001 of a core")
    return amount


def gpus(value: object) -> float:
    if (amount := thousandths(value)) > 1 and amount % 1:
        raise InputError(f"cannot use {value!r}; expected whole GPUs, or a share of one, as in 0.5")
    return amount


def gpu_models(value: object) -> str:
    """Names with | between them, as they were typed."""
    names = value if isinstance(value, list) else [value]
    return "|".join(str(name).strip() for name in names if word(name))


def word(value: object) -> str:
    if not isinstance(value, str | int):
        raise InputError(f"cannot use {value!r}; expected one name")
    return str(value).strip().lower()


def words(value: object) -> frozenset[str]:
    names = value if isinstance(value, list) else word(value).split(",")
    return frozenset(filter(None, map(word, names)))


def with_prefix(amount: float, unit: str) -> str:
    """2e9 and "f" give "2Gf"."""
    power = min(5, int(math.log10(amount) // 3)) if amount >= 1 else 0
    return f"{amount / 1000**power:.6g}{' kMGTP'[power].strip()}{unit}"


def plain(amount: float) -> str:
    """A number for people: no exponent, and no more digits than matter."""
    if 0 < abs(amount) < 0.001:
        return f"{amount:.3g}"
    return f"{amount:,.{3 if abs(amount) >= 1 else 4}f}".rstrip("0").rstrip(".")


def percent(share: float) -> str:
    """To a tenth of a point, or to two figures if that has more."""
    points = 100 * share
    return f"{plain(round(points, 1) if abs(points) >= 1 else float(f'{points:.2g}'))}%"


def confidence_level(confidence: float) -> str:
    """With two figures of the risk, so that it is never rounded to 100%."""
    return f"{100 - float(f'{100 * (1 - confidence):.2g}'):.12g}%"


def rounded(amount: float) -> str:
    """To four figures, or to a whole number if that has more."""
    return plain(round(amount) if abs(amount) >= 1000 else float(f"{amount:.4g}"))

"""The options that every simulation takes."""

from dataclasses import dataclass
from pathlib import Path

from simsched.common import units
from simsched.options.declare import OneOf, Options, file, option, settings


@dataclass(frozen=True, kw_only=True)
class PlatformOptions(Options):
    deployment: Path | None = option(
        None, file, "FILE", "SimGrid deployment that names the master and the workers."
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(PlatformOptions):
    seed: int = option(0, units.whole, "N", "Seed of everything random.")
    cfg: tuple[str, ...] = option((), settings, "NAME:VALUE", "A SimGrid setting. Repeatable.")


@dataclass(frozen=True, kw_only=True)
class DispatchOptions(RunOptions):
    reference_speed: float | None = option(
        None,
        units.flops.positive,
        "SPEED",
        "Speed at which recorded run times hold. Default: the slowest worker's.",
    )
    dispatch_bytes: float | None = option(
        None, units.size, "SIZE", "Send each order and report over the network, at this size."
    )


def _noise(value: object) -> str:
    law, colon, amount = str(value).rpartition(":")
    if colon:
        return f"{OneOf(('lognormal',))(law)}:{units.number(amount)}"
    return str(units.signed(units.number)(amount))


@dataclass(frozen=True, kw_only=True)
class NoiseOptions(RunOptions):
    noise: str | None = option(
        None,
        _noise,
        "X|lognormal:SIGMA",
        "Multiply each attempt's work by 1 + X·U, U uniform in [0, 1), or by a factor of mean 1.",
    )

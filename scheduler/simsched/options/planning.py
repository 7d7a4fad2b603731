"""The options of `simsched predict` and `simsched reserve`."""

from pathlib import Path

from simsched.common import units
from simsched.common.errors import InputError
from simsched.common.times import moment
from simsched.options.declare import Options, choice, file, option
from simsched.options.shared import PlatformOptions


def _whole_milliseconds(value: object) -> float:
    seconds = units.seconds.positive(value)
    if abs(seconds * 1000 - round(seconds * 1000)) > 1e-6 or seconds < 0.001:
        raise InputError(f"{value!r} is not a whole number of milliseconds; round it")
    return seconds


def _percent(value: object) -> float:
    if (percent := units.number(str(value).removesuffix("%"))) > 100:
        raise InputError(f"{value!r} is over 100; expected a percentage")
    return percent


class LimitsOptions(Options):
    limits: Path | None = option(None, file, "FILE", "TOML file of queues, caps and the pad.")


class PredictOptions(LimitsOptions, PlatformOptions):
    now: float | None = option(None, moment, "TIME", "When the queue was like this. Required.")
    unit: str = choice("core", ("core", "host"), "What one CPU is.")


class AdmissionOptions(Options):
    step: float = option(1.0, _whole_milliseconds, "TIME", "Length of a slot in the plan.")
    agent: str = choice(
        "default", ("default", "aligned", "greedy"), "default tries aligned, and then greedy."
    )
    max_share: float = option(100.0, _percent, "PERCENT", "Most that a user may reserve at once.")
    average_share: float = option(
        100.0, _percent, "PERCENT", "Most that a user may reserve on average over --quota-window."
    )
    quota_window: float = option(86400.0, _whole_milliseconds, "TIME", "For --average-share.")


class ReserveOptions(AdmissionOptions, PlatformOptions):
    pass

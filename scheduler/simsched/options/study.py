"""The keys of a study that are not options of its runs."""

from typing import Any

from simsched.base import units
from simsched.base.errors import InputError
from simsched.options.declare import Options, option, several


class StudyOptions(Options):
    seeds: int | None = option(
        None, units.count, "N", "Run each variant with N seeds, from --seed up. Default: 10."
    )
    windows: int | None = option(
        None, units.count, "N", "Run each variant on N slices of a trace, in place of seeds."
    )
    metric: str | None = option(
        None,
        str,
        "NAME",
        "What to rank by. Default: mean_bounded_slowdown for batch, mean_response_time for lists "
        "of MapReduce jobs, and otherwise makespan.",
    )
    against: str | None = option(
        None, str, "NAME", "A second metric. The report draws the first one against it."
    )
    baseline: Any = option(
        None,
        lambda value: value,
        "VALUE",
        "The variant to compare with: a value, or AXIS=VALUE;AXIS=VALUE. Default: the first.",
    )
    within: tuple[str, ...] = option(
        (),
        several(str),
        "AXIS,...",
        "Rank separately for each value of these axes, and never sum up across their values.",
    )
    contestants: tuple[str, ...] = option(
        (),
        several(str),
        "AXIS,...",
        "Rank platforms or workloads against each other. Platforms are, if nothing else is ranked.",
    )
    negligible: float = option(
        0.001, units.fraction, "FRACTION", "A difference under this share is called negligible."
    )


def _holdout(value: object) -> float:
    if (share := units.fraction(value)) in (0, 1):
        raise InputError(f"{value!r} leaves nothing for one of the two parts; try 0.5")
    return share


class TuneOptions(StudyOptions):
    trials: int = option(40, units.count, "N", "How many settings to try.")
    trials_at_once: int = option(
        4, units.count, "N", "How many trials are chosen together. More keep more cores busy."
    )
    holdout: float = option(
        0.5, _holdout, "FRACTION", "The share of the instances or seeds that is kept for the test."
    )

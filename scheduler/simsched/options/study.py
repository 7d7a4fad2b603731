"""The keys of a study that are not options of its runs."""

from typing import Any

from simsched.common import units
from simsched.options.declare import Options, option, rule, several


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
        "What to rank by. Default: mean_bounded_slowdown for batch, else makespan.",
    )
    baseline: Any = option(
        None,
        rule,
        "VALUE",
        "The variant to compare with: a value, or AXIS=VALUE;AXIS=VALUE. Default: the first.",
    )
    within: tuple[str, ...] = option(
        (), several(str), "AXIS,...", "More axes to rank within, besides platform and workload."
    )

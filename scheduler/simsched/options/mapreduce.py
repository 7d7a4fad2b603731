"""The options of `simsched mapreduce`."""

from typing import Any

from simsched.common import units
from simsched.options.declare import Convert, option, rule, several
from simsched.options.shared import SPECULATION_HELP, NoiseOptions


def _cost(convert: Convert) -> Convert:
    return lambda value: value if callable(value) else several(convert)(value)


class MapReduceOptions(NoiseOptions):
    map_flops: Any = option(
        None, _cost(units.flops), "FLOPS,...", "Work of a map. A list cycles over the maps."
    )
    reduce_flops: Any = option(
        None, _cost(units.flops), "FLOPS,...", "Work of a reduce. A list cycles over the reduces."
    )
    map_output_bytes: Any = option(
        None,
        _cost(units.size),
        "SIZE,...",
        "What each map sends to a reduce. A list cycles over the reduces.",
    )
    speculation: object = option("hadoop", rule, "RULE", SPECULATION_HELP)
    chunk_placement: object = option(
        "spread", rule, "RULE", "Which workers hold a chunk: spread, or file.py:Name."
    )
    task_choice: object = option(
        "locality", rule, "RULE", "Which waiting task a worker gets: locality, or file.py:Name."
    )

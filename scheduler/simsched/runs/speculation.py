"""Finding the rule that `--speculation` names."""

from collections.abc import Callable
from typing import Any

from simsched.base import units
from simsched.base.errors import located
from simsched.files.rules import from_text, load_rule
from simsched.options.shared import interval
from simsched.rules.speculation.hadoop import Hadoop
from simsched.rules.speculation.hadoop2 import Hadoop2
from simsched.rules.speculation.late import Late
from simsched.rules.speculation.mrsg import Mrsg
from simsched.rules.speculation.spark import Spark

_READERS: dict[str, Callable[[object], float]] = {
    **dict.fromkeys(["min_time", "pause"], units.seconds),
    "interval": interval,
    **dict.fromkeys(["gap", "quantile", "worker_quantile", "cap", "min_done"], units.fraction),
    **dict.fromkeys(["margin", "multiplier"], units.number),
}


def load_speculation(rule: object) -> Any:
    """The rule's `slow`, or None for no speculation."""
    classes = {"mrsg": Mrsg, "hadoop": Hadoop, "hadoop2": Hadoop2, "late": Late, "spark": Spark}
    built_in: dict[str, Callable[..., object]] = {"none": lambda: None}
    built_in |= {name: from_text(each, _READERS) for name, each in classes.items()}
    with located("--speculation"):
        return load_rule(rule, "slow", 1, built_in)

"""The rules of a run of tasks, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from simsched.base.errors import InputError, located
from simsched.core.speculation.speculator import Slow
from simsched.core.tasks.dispatcher import TaskOrder
from simsched.core.tasks.planning import Planner
from simsched.files.rules import load_rule, optional_hook, owner_of
from simsched.interface.scores import Score
from simsched.options.tasks import TasksOptions
from simsched.rules import task_orders as orders
from simsched.rules.planners import by_rank, greedy
from simsched.runs.scores import built_in_scores, one_or_zero
from simsched.runs.speculation import load_speculation


def _with_waves(planner: Callable[..., Any]) -> Callable[..., Planner]:
    def make(waves: str = "0") -> Planner:
        with located("waves"):
            return partial(planner, waves=one_or_zero(waves))

    return make


PLANNERS: dict[str, Callable[..., Planner]] = {
    "heft": lambda: by_rank.heft,
    "cpop": lambda: by_rank.cpop,
    "peft": lambda: by_rank.peft,
    "min-min": _with_waves(greedy.min_min),
    "max-min": _with_waves(greedy.max_min),
    "sufferage": _with_waves(greedy.sufferage),
    "mct": lambda: greedy.mct,
    "olb": lambda: greedy.olb,
}
ORDERS = {"file": lambda: None, "longest": orders.Longest, "upward-rank": orders.UpwardRank}


@dataclass(frozen=True)
class TaskRules:
    score: Score
    order: TaskOrder | None = None
    planner: Planner | None = None
    speculation: Slow | None = None

    def hooks(self, name: str, arity: int) -> list[Callable[..., Any]]:
        """The methods of this name, once for each object even if it is two of the rules."""
        rules = (rule for rule in (self.score, self.order, self.speculation) if rule)
        distinct = {id(owner_of(rule)): rule for rule in rules}.values()
        return [hook for rule in distinct if (hook := optional_hook(rule, name, arity))]


def load_task_rules(options: TasksOptions) -> TaskRules:
    with located("--score"):
        if isinstance(options.score, str) and options.score.partition(":")[0] in PLANNERS:
            raise InputError(
                f"{options.score} is a planner; give it as --planner. To compare it with scores, "
                "give each a [variants.NAME] table in a study file"
            )
        score = load_rule(options.score, "score", 2, built_in_scores())
    with located("--order"):
        order = load_rule(options.order, "order", 2, ORDERS)
    with located("--planner"):
        planner = (
            None if options.planner is None else load_rule(options.planner, "plan", 1, PLANNERS)
        )
    return TaskRules(score, order, planner, load_speculation(options.speculation))

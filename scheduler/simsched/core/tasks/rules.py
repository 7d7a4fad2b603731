"""The rules of a run of tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from simsched.base.rules import optional_hook, owner_of
from simsched.core.speculation.speculator import Slow
from simsched.core.tasks.dispatcher import TaskOrder
from simsched.core.tasks.planning import Planner
from simsched.interface.scores import Score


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

"""Running a planner, and checking what it yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf
from numbers import Integral
from typing import Any

from simsched.base.errors import PolicyError, choices_hint, listing
from simsched.core.tasks.task_graph import DraftPlan, Slot, TaskGraph

Planner = Callable[[TaskGraph], Any]


def make_plan(planner: Planner, plan: DraftPlan, view: TaskGraph) -> list[Slot]:
    ids, names = [task.id for task in plan.graph.tasks], view.hosts.name.tolist()
    task_number, host_number = _numbering("task", ids), _numbering("host", names)
    for pair in _pairs(planner(view), plan):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise PolicyError(f"the planner gave {pair!r}; expected a pair, (task, host)")
        task, host = task_number(pair[0]), host_number(pair[1])
        if task in plan.slots:
            raise PolicyError(f"the planner planned task {ids[task]!r} twice")
        if not plan.is_ready[task]:
            other = next(p for p, _ in plan.graph.predecessors[task] if p not in plan.slots)
            raise PolicyError(
                f"the planner put task {ids[task]!r} before its predecessor {ids[other]!r}; "
                "graph.in_order() gives an order that respects precedence"
            )
        if plan.run_times[task, host] == inf:
            raise PolicyError(
                f"the planner put task {ids[task]!r} on {names[host]!r}, which cannot run it; "
                "graph.run_times is infinite on such hosts"
            )
        plan.add(task, host)
    if left_out := [repr(name) for task, name in enumerate(ids) if task not in plan.slots]:
        raise PolicyError(f"the planner left out task {listing(left_out)}; plan every task")
    return plan.in_starting_order()


def _pairs(answer: object, plan: DraftPlan) -> Iterable[object]:
    if not isinstance(answer, Iterable):
        raise PolicyError(f"the planner gave {answer!r}; expected it to yield (task, host) pairs")
    if plan.was_consulted and not isinstance(answer, Iterator):
        raise PolicyError(
            "the planner returned all its pairs at once, so earliest_finish saw only idle hosts; "
            "yield each pair as you choose it"
        )
    return answer.items() if isinstance(answer, Mapping) else answer


def _numbering(what: str, names: Sequence[str]) -> Callable[[Any], int]:
    """What turns a planner's number or name into the number."""
    numbers = {name: number for number, name in enumerate(names)}

    def number_of(given: Any) -> int:
        if isinstance(given, Integral) and 0 <= int(given) < len(names):
            return int(given)
        name = getattr(given, "id", given)
        if isinstance(name, str) and name in numbers:
            return numbers[name]
        hint = f"expected a name, or a number from 0 to {len(names) - 1}"
        if isinstance(name, str):
            hint = choices_hint(name, names)
        raise PolicyError(f"the planner gave the {what} {given!r}, which does not exist; {hint}")

    return number_of

"""Loading the rules of a run of tasks, and driving its simulation. This is for its own process."""

from dataclasses import replace
from typing import NamedTuple

from simsched.base.errors import InputError, located
from simsched.base.rules import declared_by
from simsched.core.orders import Engine
from simsched.core.tasks.scenario import TaskRules, TasksOutcome
from simsched.core.tasks.simulation import TasksSimulation
from simsched.core.tasks.views import described
from simsched.interface.scores import Task
from simsched.options.declare import file
from simsched.options.rules import PLANNERS, TASK_SCORES
from simsched.runs.tasks.load import TasksSetup
from simsched.workload.tasks.load import read_requests


class SimulatedTasks(NamedTuple):
    outcome: TasksOutcome
    dispatch: str
    score_assumes_room: bool


def load_task_rules(setup: TasksSetup) -> TaskRules:
    options = setup.options
    with located("--score"):
        if isinstance(options.score, str) and options.score.partition(":")[0] in PLANNERS.names:
            raise InputError(
                f"{options.score} is a planner; give it as --planner. To compare it with scores, "
                "give each a [variants.NAME] table in a study file"
            )
        score = replace(TASK_SCORES, readers={"classes": _tasks_in}).load(options.score)
    return TaskRules(
        score=score,
        dispatch=options.dispatch or ("pull" if declared_by(score, "assumes_room") else "push"),
        order=options.load_rule("order"),
        planner=options.load_rule("planner"),
        speculation=options.load_rule("speculation"),
    )


def simulate_tasks(setup: TasksSetup, rules: TaskRules, engine: Engine) -> SimulatedTasks:
    simulation = TasksSimulation(setup.scenario, rules, engine)
    for _ in simulation.instants():
        simulation.decide()
    assumes_room = bool(declared_by(rules.score, "assumes_room"))
    return SimulatedTasks(simulation.outcome(), rules.dispatch, assumes_room)


def _tasks_in(path: str) -> list[Task]:
    return [described(task, task.implementations[0]) for task in read_requests(file(path)).tasks]

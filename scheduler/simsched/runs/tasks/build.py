"""Loading the rules of a run of tasks. That is for the run's own process."""

from dataclasses import replace

from simsched.base.errors import InputError, located
from simsched.core.tasks.rules import TaskRules
from simsched.core.tasks.task_views import described
from simsched.interface.scores import Task
from simsched.options.declare import file
from simsched.options.rules import PLANNERS, TASK_SCORES
from simsched.options.tasks import TasksOptions
from simsched.workload.tasks.load import read_requests


def load_task_rules(options: TasksOptions) -> TaskRules:
    with located("--score"):
        if isinstance(options.score, str) and options.score.partition(":")[0] in PLANNERS.names:
            raise InputError(
                f"{options.score} is a planner; give it as --planner. To compare it with scores, "
                "give each a [variants.NAME] table in a study file"
            )
        score = replace(TASK_SCORES, readers={"classes": _tasks_in}).load(options.score)
    return TaskRules(
        score=score,
        order=options.load_rule("order"),
        planner=options.load_rule("planner"),
        speculation=options.load_rule("speculation"),
    )


def _tasks_in(path: str) -> list[Task]:
    return [described(task, task.implementations[0]) for task in read_requests(file(path)).tasks]

"""The three kinds of run, for code that handles any of them."""

from collections.abc import Callable
from typing import NamedTuple

from simsched.options.batch import BatchOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.shared import RunOptions
from simsched.options.tasks import TasksOptions
from simsched.runs.batch.run import check_batch, run_batch
from simsched.runs.mapreduce.run import check_mapreduce, run_mapreduce
from simsched.runs.result import Result
from simsched.runs.tasks.run import check_tasks, run_tasks
from simsched.workload.batch import load as traces
from simsched.workload.mapreduce import load as job_lists
from simsched.workload.tasks import load as graphs


class RunKind(NamedTuple):
    run: Callable[..., Result]
    plan: Callable[..., object]  # it checks the inputs and the rules, and runs nothing
    options: type[RunOptions]
    generators: tuple[str, ...]
    usual_metric: str


KINDS = {
    "batch": RunKind(
        run_batch, check_batch, BatchOptions, traces.GENERATORS, "mean_bounded_slowdown"
    ),
    "tasks": RunKind(run_tasks, check_tasks, TasksOptions, graphs.GENERATORS, "makespan"),
    "mapreduce": RunKind(
        run_mapreduce, check_mapreduce, MapReduceOptions, job_lists.GENERATORS, "makespan"
    ),
}

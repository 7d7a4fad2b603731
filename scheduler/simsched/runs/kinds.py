"""The three kinds of run, for code that handles any of them."""

from typing import Any

from simsched.runs.batch.run import BATCH
from simsched.runs.mapreduce.run import MAPREDUCE
from simsched.runs.stages import RunKind
from simsched.runs.tasks.run import TASKS

KINDS: dict[str, RunKind[Any, Any, Any]] = {"batch": BATCH, "tasks": TASKS, "mapreduce": MAPREDUCE}

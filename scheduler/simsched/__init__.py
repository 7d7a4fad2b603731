"""A scheduling simulator on SimGrid. What `__all__` lists is public, and nothing else."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simsched.base.processes import taking_turns as _taking_turns
from simsched.version import __version__

if TYPE_CHECKING:
    from simsched.base.errors import InputError, PolicyError, SimulationError
    from simsched.base.instants import at_or_before
    from simsched.base.processors import ProcessorSet
    from simsched.base.rule_tools import log, rng
    from simsched.core.batch.availability import AvailabilityProfile, Booking
    from simsched.core.batch.view import View
    from simsched.core.mapreduce.view import MapReduceJob, SlotOffer
    from simsched.core.speculation.view import PhaseView, RunningTask
    from simsched.core.tasks.task_graph import TaskGraph
    from simsched.interface.batch import (
        Boot,
        Events,
        Job,
        Promise,
        Reject,
        Running,
        ShutDown,
        Start,
        WakeAt,
    )
    from simsched.interface.scores import Hosts, Jobs, OrderView, Task, Tasks
    from simsched.platform.slurm.settings import SlurmSettings
    from simsched.platform.topology import Topology
    from simsched.runs.batch.run import run_batch
    from simsched.runs.mapreduce.run import run_mapreduce
    from simsched.runs.predict.run import predict
    from simsched.runs.reserve import reserve
    from simsched.runs.result import Result, load_result
    from simsched.runs.tasks.run import run_tasks
    from simsched.study.compare import compare
    from simsched.study.tuning.tune import tune

__all__ = [
    "AvailabilityProfile",
    "Booking",
    "Boot",
    "Events",
    "Hosts",
    "InputError",
    "Job",
    "Jobs",
    "MapReduceJob",
    "OrderView",
    "PhaseView",
    "PolicyError",
    "ProcessorSet",
    "Promise",
    "Reject",
    "Result",
    "Running",
    "RunningTask",
    "ShutDown",
    "SimulationError",
    "SlotOffer",
    "SlurmSettings",
    "Start",
    "Task",
    "TaskGraph",
    "Tasks",
    "Topology",
    "View",
    "WakeAt",
    "__version__",
    "at_or_before",
    "compare",
    "load_result",
    "log",
    "predict",
    "reserve",
    "rng",
    "run_batch",
    "run_mapreduce",
    "run_tasks",
    "tune",
]

# Imported at first use, so that the command line starts at once.
_NAMES_BY_MODULE = {
    "base.errors": "InputError PolicyError SimulationError",
    "base.instants": "at_or_before",
    "core.batch.availability": "AvailabilityProfile Booking",
    "base.processors": "ProcessorSet",
    "base.rule_tools": "log rng",
    "platform.slurm.settings": "SlurmSettings",
    "platform.topology": "Topology",
    "core.batch.view": "View",
    "interface.batch": "Boot Events Job Promise Reject Running ShutDown Start WakeAt",
    "runs.result": "Result load_result",
    "runs.batch.run": "run_batch",
    "runs.predict.run": "predict",
    "runs.reserve": "reserve",
    "study.compare": "compare",
    "study.tuning.tune": "tune",
    "runs.mapreduce.run": "run_mapreduce",
    "core.speculation.view": "PhaseView RunningTask",
    "runs.tasks.run": "run_tasks",
    "interface.scores": "Hosts Jobs OrderView Task Tasks",
    "core.mapreduce.view": "MapReduceJob SlotOffer",
    "core.tasks.task_graph": "TaskGraph",
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            with _taking_turns():
                globals()[name] = getattr(import_module(f"simsched.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'simsched' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)

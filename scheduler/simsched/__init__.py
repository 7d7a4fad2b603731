"""A scheduling simulator on SimGrid. What `__all__` lists is public, and nothing else."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simsched.common.processes import taking_turns as _taking_turns
from simsched.version import __version__

if TYPE_CHECKING:
    from simsched.common.errors import InputError, PolicyError, SimulationError
    from simsched.common.instants import at_or_before
    from simsched.common.processors import ProcessorSet
    from simsched.common.rule_log import log
    from simsched.common.seeds import rng
    from simsched.platform.slurm.settings import SlurmSettings
    from simsched.platform.topology import Topology
    from simsched.policy.batch.availability import AvailabilityProfile, Booking
    from simsched.policy.batch.interface import (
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
    from simsched.policy.batch.view import View
    from simsched.policy.mapreduce.interface import MapReduceJob, SlotOffer
    from simsched.policy.planners.graph import TaskGraph
    from simsched.policy.scores.interface import Hosts, Jobs, OrderView, Task, Tasks
    from simsched.policy.speculation.view import PhaseView, RunningTask
    from simsched.results.result import Result, load_result
    from simsched.runs.batch import run_batch
    from simsched.runs.mapreduce import run_mapreduce
    from simsched.runs.predict import predict
    from simsched.runs.reserve import reserve
    from simsched.runs.tasks import run_tasks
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
    "common.errors": "InputError PolicyError SimulationError",
    "common.instants": "at_or_before",
    "policy.batch.availability": "AvailabilityProfile Booking",
    "common.processors": "ProcessorSet",
    "common.rule_log": "log",
    "common.seeds": "rng",
    "platform.slurm.settings": "SlurmSettings",
    "platform.topology": "Topology",
    "policy.batch.view": "View",
    "policy.batch.interface": "Boot Events Job Promise Reject Running ShutDown Start WakeAt",
    "results.result": "Result load_result",
    "runs.batch": "run_batch",
    "runs.predict": "predict",
    "runs.reserve": "reserve",
    "study.compare": "compare",
    "study.tuning.tune": "tune",
    "runs.mapreduce": "run_mapreduce",
    "policy.speculation.view": "PhaseView RunningTask",
    "runs.tasks": "run_tasks",
    "policy.scores.interface": "Hosts Jobs OrderView Task Tasks",
    "policy.mapreduce.interface": "MapReduceJob SlotOffer",
    "policy.planners.graph": "TaskGraph",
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

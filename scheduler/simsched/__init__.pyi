# The public names. Type checkers and editors read this file, and so does __init__.py.

from .base.errors import InputError as InputError
from .base.errors import PolicyError as PolicyError
from .base.errors import SimulationError as SimulationError
from .base.instants import at_or_before as at_or_before
from .base.processors import ProcessorSet as ProcessorSet
from .base.rule_tools import log as log
from .base.rule_tools import rng as rng
from .core.batch.availability import AvailabilityProfile as AvailabilityProfile
from .core.batch.availability import Booking as Booking
from .core.batch.view import View as View
from .core.mapreduce.view import MapReduceJob as MapReduceJob
from .core.mapreduce.view import SlotOffer as SlotOffer
from .core.speculation.view import PhaseView as PhaseView
from .core.speculation.view import RunningTask as RunningTask
from .core.tasks.task_graph import TaskGraph as TaskGraph
from .interface.batch import Boot as Boot
from .interface.batch import Events as Events
from .interface.batch import Job as Job
from .interface.batch import Promise as Promise
from .interface.batch import Reject as Reject
from .interface.batch import Running as Running
from .interface.batch import ShutDown as ShutDown
from .interface.batch import Start as Start
from .interface.batch import WakeAt as WakeAt
from .interface.scores import Hosts as Hosts
from .interface.scores import Jobs as Jobs
from .interface.scores import OrderView as OrderView
from .interface.scores import Task as Task
from .interface.scores import Tasks as Tasks
from .platform.slurm.settings import SlurmSettings as SlurmSettings
from .platform.topology import Topology as Topology
from .runs.batch.run import run_batch as run_batch
from .runs.mapreduce.run import run_mapreduce as run_mapreduce
from .runs.predict.run import predict as predict
from .runs.reserve import reserve as reserve
from .runs.result import Result as Result
from .runs.result import load_result as load_result
from .runs.tasks.run import run_tasks as run_tasks
from .study.compare import compare as compare
from .study.tuning.tune import tune as tune
from .version import __version__ as __version__

__all__: list[str]

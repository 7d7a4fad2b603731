"""Running a batch plan."""

from typing import TYPE_CHECKING

from simsched.platform.model import Platform
from simsched.simulation.batch.plan import BatchPlan, Schedule
from simsched.simulation.launch import launch
from simsched.workload.jobs import Trace

if TYPE_CHECKING:
    from simsched.simulation.world import World


def simulate_batch(platform: Platform, plan: BatchPlan, trace: Trace) -> Schedule:
    def master(world: "World") -> Schedule:
        from simsched.simulation.batch.master import BatchMaster

        return BatchMaster(world, plan).run()

    model = ["host/model:ptask_L07"] if trace.has_parallel_tasks else []
    return launch(platform, [*model, *plan.options.cfg], master, len(plan.jobs), trace.origin)

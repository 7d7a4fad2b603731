"""Running a batch plan."""

from typing import TYPE_CHECKING

from simsched.platform.model import Platform
from simsched.simulation.batch.plan import BatchPlan, Schedule
from simsched.simulation.launch import launch

if TYPE_CHECKING:
    from simsched.simulation.world import World


def simulate_batch(platform: Platform, plan: BatchPlan, origin: float) -> Schedule:
    def master(world: "World") -> Schedule:
        from simsched.simulation.batch.master import BatchMaster

        return BatchMaster(world, plan).run()

    return launch(platform, plan.options.cfg, master, len(plan.jobs), origin)

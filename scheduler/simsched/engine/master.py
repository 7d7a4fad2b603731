"""The master actor. This one loop runs batch jobs, tasks and MapReduce."""

from collections.abc import Callable
from typing import TypeVar

from simsched.base.rule_log import Row, start_logging
from simsched.core.simulation import Probe, StateMachine
from simsched.engine.local import Workers
from simsched.engine.world import World

Outcome = TypeVar("Outcome")


def run_master(
    world: World, new_state: Callable[[Probe], StateMachine[Outcome]]
) -> tuple[Outcome, list[Row]]:
    """Also returns the rows that users' rules have logged."""
    workers = Workers(world)
    logged = start_logging(lambda: round(workers.clock, 9))
    state = new_state(workers)
    commands = state.step(workers.clock, [])
    while not state.is_finished():
        for command in commands:
            workers.carry_out(command)
        reports = workers.collect_reports(until=state.timers.next_time)
        commands = state.step(workers.clock, reports)
        world.parent.done[0] = state.done
    return state.outcome(), logged

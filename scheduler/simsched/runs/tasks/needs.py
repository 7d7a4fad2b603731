"""What a run of tasks had, of all that its options need in order to act."""

import math
from typing import Any

from simsched.core.simulation import HostEvents
from simsched.core.tasks.scenario import TasksOutcome, TasksScenario
from simsched.options.needs import Need
from simsched.runs.inert_options import Needs, needs_of_any_run


def task_needs(
    plan: TasksScenario,
    outcome: TasksOutcome,
    events: HostEvents,
    metrics: dict[str, Any],
    *,
    is_generated: bool,
) -> Needs:
    options, site = plan.options, plan.platform
    has_real_times = not options.fill
    speculates = options.speculation != "none"
    may_leave_the_plan = bool(events.outages or plan.resizes or speculates)
    is_qr = plan.workload.name.startswith("qr:")
    is_drawn = is_generated and not is_qr
    of_any_run = needs_of_any_run(
        site,
        options,
        is_random=bool(is_drawn or options.noise or options.fill),
        computes=True,
        uses_network=bool(metrics["bytes_moved"]) or options.dispatch_bytes is not None,
        may_sleep=plan.idle_timeout < math.inf,
    )
    return of_any_run | {
        # On one worker, a score can still decide the dispatch.
        Need.SEVERAL_HOSTS: len(site.workers) > 1 or outcome.score_assumes_room,
        Need.REAL_TIMES: has_real_times,
        Need.RECORDED_TIMES: options.reference_speed is not None,
        Need.NO_PLANNER: not options.planner,
        Need.SCORED_TASKS: not options.planner or may_leave_the_plan,
        Need.WAITING: options.when_full == "wait",
        Need.FILES: bool(metrics["bytes_fetched_again"]),
        Need.SPECULATION: speculates,
        Need.ARCHITECTURES: plan.has_assigned_architectures,
        Need.QR: is_qr,
    }

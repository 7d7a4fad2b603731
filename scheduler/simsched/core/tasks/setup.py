"""Building the policy of a run of tasks. It needs SimGrid's routes, so this runs in the child."""

import math
from functools import cache, partial

from simsched.base.errors import InputError
from simsched.base.rules import declared_by
from simsched.core.hosts import HostAvailability
from simsched.core.orders import Engine
from simsched.core.tasks.dispatcher import Dispatcher, PlannedDispatcher
from simsched.core.tasks.estimates import MASTER, Estimates
from simsched.core.tasks.host_columns import HostColumns
from simsched.core.tasks.host_states import HostStates
from simsched.core.tasks.matching import Matcher, largest_capacity
from simsched.core.tasks.placer import Placer
from simsched.core.tasks.planning import make_plan
from simsched.core.tasks.rules import TaskRules
from simsched.core.tasks.scenario import TasksOutcome, TasksScenario
from simsched.core.tasks.sleep import SleepingHosts
from simsched.core.tasks.storage import Copies
from simsched.core.tasks.task_graph import DraftPlan, TaskGraph
from simsched.core.tasks.task_views import TaskViews
from simsched.interface.power import HostPower
from simsched.workload.tasks.model import Graph


def make_policy(
    plan: TasksScenario,
    rules: TaskRules,
    engine: Engine,
    availability: HostAvailability,
    outcome: TasksOutcome,
) -> tuple[Placer, Dispatcher]:
    graph, options = plan.graph, plan.options
    outcome.score_assumes_room = bool(declared_by(rules.score, "assumes_room"))
    outcome.dispatch = options.dispatch or ("pull" if outcome.score_assumes_room else "push")
    master, workers = plan.platform.master, plan.platform.workers

    @cache
    def route(source: int, target: int) -> tuple[float, float]:
        sender = master if source == MASTER else workers[source]
        if sender is workers[target]:
            return 0, 0
        try:
            latency, bandwidth = engine.route(sender, workers[target])
        except InputError:
            return math.inf, math.inf
        return latency, 1 / bandwidth

    def require_route(source: int, target: int) -> None:
        if (sender := master if source == MASTER else workers[source]) is not workers[target]:
            engine.route(sender, workers[target])

    def views_of(tasks: Graph) -> TaskViews:
        ranks = Estimates(tasks, plan.resources["speed"], route).upward_ranks
        return TaskViews(tasks, partial(ranks, hosts.matcher))

    estimates = Estimates(graph, plan.resources["speed"], route)
    new_copies = partial(Copies, graph, estimates, len(workers), reuse=options.reuse_files)
    masters_seat = workers.index(master) if master in workers else MASTER
    sleep = None
    if availability.power:
        sleep = SleepingHosts(plan.machine, availability.power, graph.first_release)
    hosts = HostStates(graph, plan.resources, new_copies(), masters_seat, sleep)
    columns = HostColumns(hosts, estimates, HostPower(workers))
    placer = Placer(graph, hosts, columns, views_of(graph), rules.score)
    if options.log_decisions:
        placer.log = outcome.decisions = []
    for prepare in rules.hooks("before_run", 2):
        prepare(columns.of_all(), views_of(plan.workload).all())
    drop = options.when_full == "drop"
    pull = outcome.dispatch == "pull" and not drop
    if not rules.planner:
        return placer, Dispatcher(graph, placer, rules.order, pull=pull, drop=drop)

    matcher = Matcher(plan.resources, largest_capacity(plan.resources, plan.resizes))
    draft = DraftPlan(graph, matcher, estimates, new_copies(), require_route, masters_seat)
    slots = make_plan(rules.planner, draft, TaskGraph(draft, placer.tasks.all, columns.of_all()))
    outcome.planned_finish = max(slot.finish for slot in slots)
    outcome.planned_starts = [draft.slots[task].start for task in range(plan.size)]
    return placer, PlannedDispatcher(graph, placer, slots, pull=pull)

"""From the options of a batch run to its scheduler."""

from collections.abc import Callable, Mapping
from functools import cache

from simsched.base.columns import Column
from simsched.base.errors import InputError
from simsched.base.notes import note
from simsched.base.rules import Spec, optional_hook, owner_of
from simsched.core.batch.allocator import Allocator
from simsched.core.batch.cluster import Cluster
from simsched.core.batch.decisions import Decide, Scheduler, traits_of
from simsched.core.batch.estimator import Estimator
from simsched.core.batch.job_columns import JobColumns
from simsched.core.batch.queue import Queue, new_queue
from simsched.core.batch.scoring import HostScoring
from simsched.core.batch.view import View
from simsched.core.power import PowerStates
from simsched.interface.batch import Job
from simsched.options.batch import BatchOptions
from simsched.platform.machine import Machine
from simsched.platform.slurm.shares import ShareTree, association_of, share_tree
from simsched.runs.batch.load import BatchInputs
from simsched.runs.batch.reservations import reserved_windows
from simsched.runs.batch.slurm import with_default_order
from simsched.workload.batch.jobs import Trace
from simsched.workload.batch.labels import label_types


def load_scheduler(inputs: BatchInputs) -> Scheduler:
    """This loads the user's rules, so it is for the run's own process."""
    options, settings, jobs = inputs.plan.options, inputs.settings, inputs.trace.jobs
    decide = _policy(options)
    options = with_default_order(options, settings, traits_of(decide))
    loaded_orders = {}

    def queue_by(option: str) -> Queue:
        order = options.load_rule(option)
        if order is None:
            return new_queue(None)
        fixed_keys = bool(getattr(owner_of(order), "fixed_keys", False))
        columns = JobColumns(label_types(job.labels for job in jobs))
        queue = new_queue(lambda jobs: order(jobs, view), fixed_keys=fixed_keys, columns=columns)
        loaded_orders[queue] = order
        return queue

    @cache
    def shares() -> ShareTree:
        used = (association_of(job.account, job.user) for job in jobs)
        return share_tree(options.shares, settings.cluster, used)

    if options.shares:
        shares()  # so that a fault in the file shows before the run
    queue = backfill_queue = queue_by("order")
    if options.backfill_order not in (None, options.order):
        backfill_queue = queue_by("backfill_order")
    reserved = [booking for _, booking in inputs.plan.stages]
    cluster = Cluster(_allocator(inputs), queue, backfill_queue, reserved)
    view = View(cluster, inputs.resources, jobs[0].submit, settings, shares)
    if order_period := optional_hook(loaded_orders.get(queue), "order_period", 1):
        queue.order_period = float(order_period(view))
    estimator = _estimator(options, inputs.trace)
    return Scheduler(cluster, view, decide, options.ties, estimator, list(loaded_orders.values()))


def _policy(options: BatchOptions) -> Decide:
    given = {
        name: getattr(options, name) for name in ("depth", "reassign") if options.changed(name)
    }
    decide: Decide = options.load_rule("policy", given)
    return decide


def _allocator(inputs: BatchInputs) -> Allocator:
    plan = inputs.plan
    place = plan.options.load_rule("placement")
    allocator = Allocator(
        plan.machine,
        inputs.topology,
        place,
        scoring=_scoring(plan.options, plan.machine, inputs.resources),
        usage=inputs.usage,
        limited=inputs.is_limited,
    )
    if inputs.may_sleep:
        allocator.power = PowerStates(plan.machine, inputs.idle_timeout, plan.first_arrival)
    if plan.stages:
        allocator.windows = reserved_windows(plan, inputs.resources)
    return allocator


def _estimator(options: BatchOptions, trace: Trace) -> Estimator | None:
    predict = options.load_rule("predictor")
    if isinstance(options.predictor, str) and Spec.parse(options.predictor).name == "exact":
        predict = predict or _exact(trace)
    return predict and Estimator(predict)


def _exact(trace: Trace) -> Callable[[Job], float]:
    if trace.has_parallel_tasks:
        raise InputError(
            "--predictor: exact: the run time of a parallel task is not known in advance; "
            "use another"
        )
    return lambda job: trace.jobs[job.index].run_time


def _scoring(
    options: BatchOptions, machine: Machine, resources: Mapping[str, Column]
) -> HostScoring | None:
    if options.score is None:
        return None
    if options.changed("placement"):
        raise InputError("--score replaces --placement; give one of them")
    score = options.load_rule("score")
    if hasattr(owner_of(score), "before_run"):
        note("The score's before_run is never called: only a run of tasks has tasks to show it.")
    return HostScoring(machine, resources, score, options.reference_speed or 0)

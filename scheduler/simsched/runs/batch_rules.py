"""From the options of a batch run to its scheduler."""

from collections.abc import Mapping

from simsched.common.columns import Column
from simsched.common.errors import InputError, choices_hint, located
from simsched.common.rules import Spec, is_users, load_rule
from simsched.options.batch import BatchOptions
from simsched.platform.limits import Limits, read_limits
from simsched.platform.machine import Machine
from simsched.platform.model import Platform
from simsched.platform.outages import Outages
from simsched.platform.topology import topology_of
from simsched.policy.batch.allocator import Allocator
from simsched.policy.batch.availability import Hold
from simsched.policy.batch.cluster import Cluster
from simsched.policy.batch.conservative import Conservative
from simsched.policy.batch.easy import Easy
from simsched.policy.batch.ledger import Ledger, memory_can_run_out
from simsched.policy.batch.placement import PLACEMENTS
from simsched.policy.batch.ranges import RangeCluster
from simsched.policy.batch.scheduler import Decide, Habits, Scheduler
from simsched.policy.batch.scoring import BATCH_SCORES, HostScoring
from simsched.policy.scores import built_in_scores
from simsched.runs.shared import note_unused
from simsched.workload.batch.jobs import Trace

_OPTIONS_OF_POLICY = {
    "fcfs": ("order", "ties"),
    "easy": ("order", "depth", "ties"),
    "conservative": ("reassign",),
}


def with_policy_values(options: BatchOptions) -> BatchOptions:
    """`easy:depth=5` is short for `--policy easy --depth 5`."""
    if is_users(options.policy):
        note_unused(options, ("order", "depth", "reassign"), "on your own policy")
        return options
    spec = Spec.parse(str(options.policy))
    with located("--policy"):
        if spec.name not in _OPTIONS_OF_POLICY:
            hint = choices_hint(spec.name, [*_OPTIONS_OF_POLICY, "file.py:Name"])
            raise InputError(f"unknown name {spec.name!r}; {hint}")
        own = _OPTIONS_OF_POLICY[spec.name]
        if len(spec.positional) > len(own) or set(spec.named) - set(own):
            raise InputError(f"cannot use {options.policy!r}; {spec.name} takes {', '.join(own)}")
        values = BatchOptions.convert(dict(zip(own, spec.positional, strict=False)) | spec.named)
    others = tuple(name for name in ("order", "depth", "ties", "reassign") if name not in own)
    note_unused(options, others, f"under --policy {spec.name}")
    return options.but(policy=spec.name, **values)


def make_allocator(
    options: BatchOptions, machine: Machine, offered: Mapping[str, Column], trace: Trace
) -> Allocator:
    with located("--placement"):
        place = load_rule(options.placement, "place", 3, PLACEMENTS)
    scoring = _scoring(options, machine, offered)
    limits = read_limits(options.limits, offered) if options.limits else Limits()
    limited = bool(
        limits.pad
        or limits.queues
        or limits.caps
        or options.reservations
        or memory_can_run_out(machine, offered, trace.jobs)
        or (any(offered["architecture"]) and any(job.architecture for job in trace.jobs))
    )
    reserving = bool(options.reservations)
    ledger = Ledger(machine, offered, limits, trace.jobs, reserving) if limited or scoring else None
    topology = topology_of(machine, options.levels)
    return Allocator(machine, topology, place, scoring=scoring, ledger=ledger, limited=limited)


def make_cluster(
    options: BatchOptions, site: Platform, allocator: Allocator, reserved: list[Hold]
) -> Cluster:
    hosts_come_and_go = options.avoid_stragglers or Outages(site, options, 0).possible
    if options.policy in ("fcfs", "easy") and allocator.takes_the_lowest and not hosts_come_and_go:
        return RangeCluster(allocator)
    return Cluster(allocator, reserved)


def make_scheduler(options: BatchOptions, cluster: Cluster, trace: Trace) -> Scheduler:
    books = options.policy == "conservative"
    counts = isinstance(cluster, RangeCluster) and not options.changed("order", "depth")
    ties = "together" if books else options.ties
    habits = Habits(
        arrivals_start_no_other=books or counts,
        acts_only_by_starts=options.policy in ("fcfs", "easy") and ties == "together",
    )
    return Scheduler(cluster, _policy(options, trace.jobs[0].submit), ties, habits)


def _scoring(
    options: BatchOptions, machine: Machine, offered: Mapping[str, Column]
) -> HostScoring | None:
    if options.score is None:
        return None
    if options.changed("placement"):
        raise InputError("--score replaces --placement; give one of them")
    scores = built_in_scores(options.seed)
    with located("--score"):
        score = load_rule(options.score, "score", 2, {name: scores[name] for name in BATCH_SCORES})
    return HostScoring(machine, offered, score, options.reference_speed or 0)


def _policy(options: BatchOptions, first_submit: float) -> Decide:
    built_in = {
        "fcfs": lambda: Easy(options.order, 0, first_submit),
        "easy": lambda: Easy(options.order, options.depth, first_submit),
        "conservative": lambda: Conservative(options.reassign),
    }
    with located("--policy"):
        decide: Decide = load_rule(options.policy, "decide", 2, built_in)
    return decide

"""Checking a policy's decisions. Each check raises PolicyError, or gives what is needed."""

import math
from collections.abc import Sized
from numbers import Real

from simsched.base.errors import PolicyError, listing
from simsched.base.processors import ProcessorSet
from simsched.core.batch.allocator import Allocation, as_processors
from simsched.core.batch.cluster import Cluster
from simsched.interface.batch import Boot, Job, Promise, ShutDown, Start, WakeAt


def fault(cluster: Cluster, message: str) -> PolicyError:
    return PolicyError(f"at time {cluster.now:.15g} the policy {message}")


def waiting_job(cluster: Cluster, job: object) -> Job:
    if isinstance(job, Job) and job in cluster.queue:
        return job
    name = f"job {job.id}" if isinstance(job, Job) else repr(job)
    raise fault(cluster, f"decided on {name}, which is not a job in view.queue")


def time_to_wake(cluster: Cluster, decision: WakeAt) -> float:
    time: object = decision.time
    if isinstance(time, (float, Real)) and cluster.now <= decision.time < math.inf:
        return float(time)
    raise fault(cluster, f"asked to be woken at {time!r}; give a time to come")


def promised_start(cluster: Cluster, decision: Promise) -> float:
    try:
        return float(decision.start)
    except (TypeError, ValueError):
        promise = f"job {decision.job.id} the start {decision.start!r}"
        raise fault(cluster, f"promised {promise}; give a time in seconds") from None


def allocation_for(cluster: Cluster, decision: Start) -> Allocation:
    job = decision.job
    queue = decision.queue or None
    if queue:
        _check_queue(cluster, job, queue)
    if decision.processors is None:
        return _chosen_allocation(cluster, job, queue)
    processors = as_processors(decision.processors, cluster.hosts.machine.size)
    if processors.count != job.size:
        gave = f"gave job {job.id} {decision.processors!r}"
        raise fault(cluster, f"{gave}; it needs {job.size} processor numbers")
    if allocation := cluster.admit(job, processors, queue):
        return allocation
    busy = processors - cluster.unreserved()
    cause = f"processors {busy}, which are not free" if busy else "what a limit forbids"
    raise fault(cluster, f"gave job {job.id} {cause}; choose with view.place(job)")


def _chosen_allocation(cluster: Cluster, job: Job, queue: str | None) -> Allocation:
    if allocation := cluster.choose(job, queue=queue):
        return allocation
    if queue:
        raise fault(
            cluster,
            f"started job {job.id} in the queue {queue!r}, which has no room for "
            "it now; ask view.place(job, queue=NAME) first",
        )
    raise fault(
        cluster,
        f"started job {job.id}, of size {job.size}, which does not fit in the "
        f"{len(cluster.unreserved())} free processors; ask view.place(job) first",
    )


def _check_queue(cluster: Cluster, job: Job, queue: str) -> None:
    open_to_it = cluster.allocator.queues_for(job)
    if queue not in open_to_it:
        hint = f"it may run in {listing(open_to_it)}" if any(open_to_it) else "there is none"
        raise fault(
            cluster,
            f"started job {job.id} in the queue {queue!r}, but by --limits {hint}; "
            "name another, or none",
        )


def named_hosts(cluster: Cluster, decision: ShutDown | Boot) -> ProcessorSet:
    machine = cluster.hosts.machine
    if not cluster.hosts.power:
        raise fault(
            cluster,
            f"gave {type(decision).__name__}, but no host has sleep states; "
            "give --boot-time, or the property sleep_pstates",
        )
    processors = as_processors(decision.processors, machine.size)
    names_none = isinstance(decision.processors, Sized) and len(decision.processors) == 0
    if not (names_none or (processors and processors <= machine.everything)):
        raise fault(cluster, f"gave {decision!r}; expected the numbers of processors")
    return machine.whole_hosts(processors)


def hosts_to_shut_down(cluster: Cluster, decision: ShutDown) -> ProcessorSet:
    hosts = named_hosts(cluster, decision)
    if cluster.is_protecting:
        raise fault(cluster, "gave ShutDown inside view.protecting; give it after that block")
    if refused := hosts - cluster.hosts.can_shut_down:
        raise fault(
            cluster,
            f"shut down processors {refused}, whose hosts are not idle or cannot sleep; "
            "choose among view.can_shut_down",
        )
    return hosts

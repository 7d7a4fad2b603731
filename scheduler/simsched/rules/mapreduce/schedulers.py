"""The order in which jobs are offered a slot, and which of its tasks a job puts there."""

from collections.abc import Iterator, Sequence

from simsched import MapReduceJob, SlotOffer


def fifo(jobs: Sequence[MapReduceJob], offer: SlotOffer) -> Sequence[MapReduceJob]:
    return jobs


def fair(jobs: Sequence[MapReduceJob], offer: SlotOffer) -> Iterator[MapReduceJob]:
    """The pool that is furthest under its share goes first. Ties keep the order of arrival."""
    pools: dict[object, list[MapReduceJob]] = {}
    for job in jobs:
        members = pools.setdefault(job.pool, [])
        if len(members) < job.pool.max_jobs:
            members.append(job)
    for members in sorted(pools.values(), key=claim):
        pool = members[0].pool
        if sum(job.running for job in members) < pool.max_share:
            yield from (
                members if pool.order == "fifo" else sorted(members, key=lambda job: job.running)
            )


def claim(members: list[MapReduceJob]) -> tuple[bool, float, str]:
    """A pool's place in the order. Those under their minimum share come before all others."""
    pool = members[0].pool
    running = sum(job.running for job in members)
    if running < pool.min_share:
        owed = min(pool.min_share, running + sum(job.waiting for job in members))
        if running < owed:
            return False, running / owed, pool.name
    return True, running / pool.weight, pool.name


def locality(
    worker: int, phase: str, waiting: Sequence[int], local: Sequence[int], offer: SlotOffer
) -> int:
    """A map from elsewhere is taken from the far end, which its own holders will reach last."""
    if phase == "reduce":
        return waiting[0]
    return local[0] if local else (offer.rack_local or waiting)[-1]

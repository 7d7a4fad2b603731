"""Which workers hold a chunk. `random` is seeded, and all chunks are placed before the run."""

import random
from collections.abc import Iterable, Sequence


def spread(chunk: int, workers: int, replicas: int, racks: Sequence[int]) -> Iterable[int]:
    if replicas >= workers:
        return range(workers)
    return [(chunk + copy * (workers // replicas)) % workers for copy in range(replicas)]


def at_random(chunk: int, workers: int, replicas: int, racks: Sequence[int]) -> Iterable[int]:
    return random.sample(range(workers), min(replicas, workers))


class Hdfs:
    """The first copy goes anywhere, the second to another rack, and the third beside the second."""

    def __init__(self) -> None:
        self.members: dict[int, list[int]] = {}  # of each rack

    def place(self, chunk: int, workers: int, replicas: int, racks: Sequence[int]) -> Iterable[int]:
        if not self.members:
            for worker, rack in enumerate(racks):
                self.members.setdefault(rack, []).append(worker)
        if len(self.members) == 1 or not 1 < replicas < workers:
            return at_random(chunk, workers, replicas, racks)
        first = second = random.randrange(workers)
        while racks[second] == racks[first]:
            second = random.randrange(workers)
        holders = {first, second}
        neighbours = self.members[racks[second]]
        while len(holders) < replicas:
            is_third = len(holders) == 2 and len(neighbours) > 1
            holders.add(random.choice(neighbours) if is_third else random.randrange(workers))
        return holders

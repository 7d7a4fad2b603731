"""`--assign-architectures`."""

from functools import cache

import msgspec

from simsched.workload.tasks.model import Implementation, Requirements, TaskRecord


def assign_architectures(tasks: list[TaskRecord]) -> bool:
    """Give each request with no architecture that of the closest with one. True if any got one."""
    requests = dict.fromkeys(each.requires for task in tasks for each in task.implementations)
    named = [request for request in requests if request.architecture]
    if len(named) in (0, len(requests)):
        return False

    @cache
    def completed(request: Requirements) -> Requirements:
        def distance(other: Requirements) -> tuple[bool, float]:
            gap = _difference(request, other)
            return gap > 0, abs(gap)  # a request that is at least as large comes first

        architecture = request.architecture or min(named, key=distance).architecture
        return msgspec.structs.replace(request, architecture=architecture)

    for task in tasks:
        task.implementations = [
            Implementation(each.flops, completed(each.requires)) for each in task.implementations
        ]
    return True


def _difference(a: Requirements, b: Requirements) -> float:
    devices = a.gpus + a.fpgas - b.gpus - b.fpgas
    return 10_000 * (a.cores - b.cores) + 1000 * devices + (a.memory - b.memory) / 1e9

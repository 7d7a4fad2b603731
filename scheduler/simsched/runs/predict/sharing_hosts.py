"""squeue names a job's hosts, but not its CPUs on each. This finds counts that fit together."""

import numpy as np

from simsched.base.columns import Ints


def counts_that_fit(sizes: list[int], hosts: list[list[int]], room: Ints) -> list[list[int]] | None:
    """For each job, its CPUs on each of its hosts: at least one, and as even as the room allows."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array, eye_array, hstack

    job = np.repeat(np.arange(len(hosts)), list(map(len, hosts)))
    host, pairs = np.concatenate(hosts), len(job)
    even = np.array(sizes)[job] // np.bincount(job)[job]

    # The unknowns are each count, and then how far it falls short of the even share.
    def sums_by(group: Ints, groups: int) -> coo_array:
        return coo_array((np.ones(pairs), (group, np.arange(pairs))), (groups, 2 * pairs))

    constraints = [
        LinearConstraint(sums_by(job, len(sizes)), sizes, sizes),
        LinearConstraint(sums_by(host, len(room)), 0, room),
        LinearConstraint(hstack([eye_array(pairs)] * 2), even, np.inf),
    ]
    cost, least = np.repeat([0, 1], pairs), np.repeat([1, 0], pairs)
    found = milp(cost, constraints=constraints, integrality=least, bounds=(least, np.inf))
    if not found.success:
        return None
    counts = np.rint(found.x[:pairs]).astype(int)
    return [counts[job == number].tolist() for number in range(len(sizes))]

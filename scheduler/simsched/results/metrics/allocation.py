"""The curve of Weng et al.: the GPUs that are allocated, against the demand that has arrived."""

import numpy as np

from simsched.base.instants import is_before
from simsched.base.tables import Table


def allocation_curve(attempts: Table, turns: list[int], gpus: float) -> Table | None:
    """Both columns are percentages of all GPUs. `turns` has the tasks in the order of arrival.

    There is a curve only if every task was placed or dropped as it arrived, and none had left.
    """
    has_one_turn_each = len(turns) == len(set(turns)) == len(attempts["task_id"])
    if not (has_one_turn_each and gpus and attempts["gpus"].any()):
        return None
    waited = is_before(attempts["ready"], attempts["assigned"])
    left = ~is_before(attempts["ready"].max(), attempts["finish"]) & (attempts["attempt"] > 0)
    if waited.any() or left.any():
        return None
    asked = np.rint(attempts["gpus"][turns] * 1000)
    given = asked * (attempts["attempt"][turns] > 0)
    arrived = np.rint(asked.cumsum() * 100 / (gpus * 1000))
    allocated = np.round(given.cumsum() * 100 / (gpus * 1000), 2)
    points, firsts = np.unique(arrived, return_index=True)
    means = [notes.mean() for notes in np.split(allocated, firsts[1:])]
    return {"arrived": points.astype(np.int64), "allocated": np.round(means, 2)}


def gpu_share_at_full_demand(curve: Table) -> float | None:
    """On a small platform one task can pass 100%, so the last point up to it stands."""
    up_to_full = curve["allocated"][curve["arrived"] <= 100]
    if curve["arrived"].max() < 100 or not len(up_to_full):
        return None
    return round(float(up_to_full[-1]) / 100, 4)

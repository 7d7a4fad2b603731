"""The waits and the usage of each account and each user."""

import numpy as np

from simsched.base.columns import Column
from simsched.base.tables import Table, select, text


def usage_tables(jobs: Table) -> dict[str, Table]:
    """Over the measured jobs that ran. A workload that names no accounts gets no such table."""
    ran = select(jobs, (jobs["warmup"] == 0) & (jobs["final_state"] != "REJECTED"))
    return {f"{by}s": totals_by(by, ran[by], ran) for by in ("account", "user") if any(ran[by])}


def totals_by(heading: str, names: Column, ran: Table) -> Table:
    """`names` has the group of each job."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    group = np.array([numbers[name] for name in names], int)
    waits, recorded = ran["waiting_time"], ran["recorded_start"] - ran["submission_time"]
    counts, longest = np.bincount(group), np.zeros(len(numbers))
    np.maximum.at(longest, group, waits)
    used = np.bincount(group, ran["requested_number_of_resources"] * ran["execution_time"])
    with np.errstate(invalid="ignore"):
        return {
            heading: text(numbers),
            "jobs": counts,
            "mean_wait": np.bincount(group, waits) / counts,
            "max_wait": longest,
            "recorded_mean_wait": np.bincount(group, np.nan_to_num(recorded))
            / np.bincount(group, ~np.isnan(recorded)),
            "cpu_seconds": used,
            "share_of_usage": used / used.sum(),
            "gpu_seconds": np.bincount(group, ran["gpus"] * ran["execution_time"]),
        }

"""The metrics of a MapReduce job, from its table of attempts."""

from typing import Any

import numpy as np

from simsched.results.tables import Table


def mapreduce_metrics(attempts: Table) -> dict[str, Any]:
    local, remote = attempts["locality"] == "local", attempts["locality"] == "remote"
    reduce, backup = attempts["phase"] == "reduce", attempts["backup"] == 1
    lost = attempts["state"] == "cancelled"
    return {
        "maps_local": np.sum(local & ~backup),
        "maps_remote": np.sum(remote & ~backup),
        "maps_speculative_local": np.sum(local & backup),
        "maps_speculative_remote": np.sum(remote & backup),
        "reduces_normal": np.sum(reduce & ~backup),
        "reduces_speculative": np.sum(reduce & backup),
        "bytes_shuffled": attempts["bytes_fetched"][reduce].sum(),
        "wasted_seconds": (attempts["closed"] - attempts["assigned"])[lost].sum(),
        "work_lost": np.nansum(
            (attempts["finish"] - attempts["start"])[attempts["state"] == "failed"]
        ),
    }

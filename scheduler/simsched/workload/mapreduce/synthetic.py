"""A seeded list of MapReduce jobs: mostly small ones, and a few large."""

import numpy as np

from simsched.base.bounds import MAX_JOBS, check_count
from simsched.options.generate import JobListOptions
from simsched.workload.mapreduce.model import JobRecord


def generate_job_list(options: JobListOptions) -> list[JobRecord]:
    check_count(count := options.jobs, MAX_JOBS, "jobs")
    gaps, sizes, pools = (np.random.default_rng([options.seed, 5, n]) for n in range(3))
    submits = np.append(0, gaps.exponential(options.gap, count - 1).cumsum()).round(3)
    weights = np.array(options.maps.weights)
    maps = sizes.choice(options.maps.values, count, p=weights / weights.sum()).astype(int)
    drawn = pools.integers(options.pools or 1, size=count)
    return [
        JobRecord(
            id=f"j{n + 1}",
            submit=float(submits[n]),
            pool=f"pool{drawn[n] + 1}" if options.pools else "",
            input_chunks=int(maps[n]),
            reduces=int(maps[n] * options.reduces_per_map + 1e-9),
            map_flops=(options.map_flops,),
            reduce_flops=(options.reduce_flops,),
            map_output_bytes=(options.map_output_bytes,),
        )
        for n in range(count)
    ]

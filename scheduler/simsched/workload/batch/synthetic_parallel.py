"""A seeded Batsim workload of jobs whose hosts all exchange data."""

import random
from typing import Any

from simsched.base.bounds import MAX_JOBS, check_count
from simsched.options.generate import ParallelOptions


def generate_parallel(options: ParallelOptions) -> dict[str, Any]:
    check_count(options.jobs, MAX_JOBS, "jobs")
    rng = random.Random(options.seed)
    jobs, profiles, time = [], {}, 0.0
    for number in range(1, options.jobs + 1):
        size, seconds = rng.randint(2, options.widest), 60 * rng.choice((1, 2, 5, 10))
        name = f"{size}x{seconds}s"
        profiles[name] = {
            "type": "ParallelTaskHomogeneousProfile",
            "cpu": seconds * 1e9,
            "com": round(seconds * options.traffic / (size - 1)),
        }
        # The limit is generous, so that contention slows a job rather than kills it.
        job = {"id": number, "subtime": round(time), "res": size, "walltime": 20 * seconds}
        jobs.append(job | {"profile": name})
        time += rng.expovariate(1 / options.gap) if options.gap else 0
    return {"nb_res": options.widest, "jobs": jobs, "profiles": profiles}

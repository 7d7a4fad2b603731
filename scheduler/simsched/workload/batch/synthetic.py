"""The seeded generators of batch workloads."""

import math
import random
from typing import Any

from simsched.base.bounds import MAX_JOBS, MAX_PROCESSORS, check_count
from simsched.options.generate import ParallelOptions, TraceOptions
from simsched.workload.batch.jobs import JobRecord

_DAY = 86400
_ROUND_MINUTES = (5, 10, 15, 30, 60, 120, 240, 480, 720, 1080, 1440)
_USERS = 40
_GROUPS = 5


def generate_trace(options: TraceOptions) -> list[JobRecord]:
    """A trace with the features of real logs that matter to backfilling."""
    check_count(options.processors, MAX_PROCESSORS, "processors")
    check_count(options.jobs, MAX_JOBS, "jobs")
    rng = random.Random(options.seed)
    jobs = [_draw_job(rng, number + 1, options.processors) for number in range(options.jobs)]
    work = sum(job.size * min(job.run_time, job.limit) for job in jobs)
    duration = work / (options.processors * options.load)
    submits = sorted(_draw_submit(rng, duration) for _ in jobs)
    for job, submit in zip(jobs, submits, strict=True):
        job.submit = float(round(submit - submits[0]))
    return jobs


def _draw_job(rng: random.Random, number: int, processors: int) -> JobRecord:
    # A quarter are serial, and most of the others ask for a power of two.
    exponent = 0.0 if rng.random() < 0.25 else rng.triangular(0, math.log2(processors), 0)
    size = min(processors, 2 ** math.ceil(exponent) if rng.random() < 0.75 else round(2**exponent))
    # Short trials, and production runs that last longer the wider they are.
    typical = 60 if rng.random() < 0.35 else 2400 * size**0.2
    run_time = min(_DAY, math.ceil(rng.lognormvariate(math.log(typical), 1.2)))
    # Users ask for a round time, well over what they need. A few ask for too little.
    wanted = run_time * (0.7 if rng.random() < 0.05 else 1 / rng.uniform(0.15, 1))
    limit = next((60 * m for m in _ROUND_MINUTES if 60 * m >= wanted), _DAY)
    user = int(_USERS ** rng.random())
    group = user % _GROUPS + 1
    return JobRecord(str(number), 0, size, float(run_time), float(limit), str(user), str(group))


def _draw_submit(rng: random.Random, duration: float) -> float:
    """Afternoons are four times as busy as nights."""
    while True:
        time = rng.uniform(0, duration)
        if rng.uniform(0, 1.6) < 1 + 0.6 * math.sin(2 * math.pi * time / _DAY):
            return time


def generate_parallel(options: ParallelOptions) -> dict[str, Any]:
    """A Batsim workload of jobs whose hosts all exchange data."""
    check_count(options.jobs, MAX_JOBS, "jobs")
    rng = random.Random(options.seed)
    jobs = []
    profiles = {}
    time = 0.0
    for number in range(1, options.jobs + 1):
        size = rng.randint(2, options.widest)
        seconds = 60 * rng.choice((1, 2, 5, 10))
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

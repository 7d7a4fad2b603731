"""The jobs that are yet to come, and what the master sets up for each when it does."""

import math
from typing import Any

import numpy as np

from simsched.base.states import Flags
from simsched.core.mapreduce.chunks import place_chunks
from simsched.core.mapreduce.job import ActiveJob
from simsched.core.mapreduce.rules import MapReduceRules
from simsched.core.mapreduce.scenario import MapReduceScenario
from simsched.core.mapreduce.slots import Slots
from simsched.core.phases import Phase
from simsched.core.speculation.speculator import Speculator
from simsched.workload.mapreduce.pools import Pool
from simsched.workload.noise import Noise


class Arrivals:
    def __init__(
        self, plan: MapReduceScenario, rules: MapReduceRules, slots: Slots[Any], flags: Flags
    ) -> None:
        self.jobs: list[ActiveJob] = []  # all that have arrived
        self._flags = flags  # the workers that were found slow, in any job
        self._plan, self._slots, self._records = plan, slots, plan.workload.jobs
        self._speculation = rules.speculation
        self._speeds = np.array([host.speed for host in plan.platform.workers])
        # Chunks and luck are drawn apart from the schedule, so that every policy meets the same.
        self._replicas = [
            place_chunks(rules.place, job.input_chunks, job.dfs_replicas, plan.racks)
            for job in self._records
        ]
        self._noise = Noise(plan.options.noise, plan.options.seed, plan.size)
        self._first_task: dict[Phase[Any], int] = {}  # its number among the tasks of all jobs
        self._tasks = 0

    @property
    def next_time(self) -> float:
        count = len(self.jobs)
        return self._records[count].submit if count < len(self._records) else math.inf

    def take(self) -> ActiveJob:
        plan, record = self._plan, self._records[len(self.jobs)]
        name = record.id if plan.workload.is_list else ""
        phases = (
            self._phase("map", record.input_chunks, name),
            self._phase("reduce", record.reduces, name),
        )
        speculator = Speculator(self._speculation, phases, self._speeds, self._flags)
        pool, replicas = plan.pools.get(record.pool) or Pool(), self._replicas[len(self.jobs)]
        self.jobs.append(
            ActiveJob(
                record,
                pool,
                phases,
                replicas,
                plan.racks,
                self._slots.down,
                speculator,
                plan.options,
            )
        )
        return self.jobs[-1]

    def flops(self, job: ActiveJob, phase: Phase[Any], task: int) -> float:
        """The work of the task's next attempt."""
        luck = self._noise.factor(self._first_task[phase] + task, phase.next_number(task))
        return job.record.flops(phase.name, task) * luck

    def _phase(self, name: str, size: int, job: str) -> Phase[Any]:
        slots = self._slots.in_cluster[self._slots.kind_for(name)]
        phase = Phase[Any](name, [f"{name}-{task}" for task in range(size)], slots, job)
        self._first_task[phase] = self._tasks
        self._tasks += size
        return phase

"""`--score` in a batch run: hosts are used up from the best."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simsched.base.processors import ProcessorSet
from simsched.base.tables import Column, Ints
from simsched.interface.batch import Job
from simsched.interface.power import POWER_COLUMNS, HostPower
from simsched.interface.scores import Score, Task, batch_hosts, keys_of, ranking
from simsched.platform.machine import Machine

_WITHOUT_A_LIMIT = 3600.0  # the seconds that such a job is taken to run, to compare its energy


class _JobFacts(NamedTuple):
    """Of all that a score can ask about a task, a job has only its labels."""

    job: Job

    def fact(self, name: str, task: int) -> Any:
        if name != "labels":
            raise AttributeError(
                f"{name} is known only in a run of tasks, and not for {self.job.id}"
            )
        return self.job.labels


class HostScoring:
    def __init__(
        self,
        machine: Machine,
        resources: Mapping[str, Column],
        score: Score,
        reference_speed: float,
    ) -> None:
        self._machine = machine
        self._resources = resources
        self._score = score
        self._reference_speed = reference_speed
        self._power = HostPower(machine.hosts)

    def ranked(
        self,
        job: Job,
        free: ProcessorSet,
        *,
        asleep: ProcessorSet,
        jobs_on: Column,
        memory_used: Column,
        processors_used: Column,
    ) -> Ints:
        """The hosts of the free processors, from the best."""
        machine = self._machine
        counts = machine.per_host(free)
        free_memory = self._resources["memory"] - memory_used
        columns: dict[str, Column] = {
            **self._resources,
            "tasks": jobs_on,
            "free_cores": counts,
            "free_memory": free_memory,
            "spare_cores": counts - job.size,
            "spare_memory": free_memory - job.memory,
            "can_start": counts >= job.size,
            "run_time": job.estimate * self._reference_speed / self._resources["speed"],
        }
        if self._power.is_known:
            columns = self._energy_columns(job, counts, processors_used, asleep, columns) | columns
        rows = np.flatnonzero(counts)
        flops = job.estimate * self._reference_speed * job.size
        task = Task(job.id, flops, job.size, memory=job.memory, _source=(_JobFacts(job), job.index))
        answer = self._score(batch_hosts(columns, rows), task)
        keys = keys_of(answer, len(rows), "score", job.id, "hosts")
        hosts: Ints = rows[ranking(keys)]
        return hosts

    def _energy_columns(
        self,
        job: Job,
        free: Column,
        used: Column,
        asleep: ProcessorSet,
        columns: Mapping[str, Column],
    ) -> dict[str, Column]:
        """`added_energy` is for the whole job, if all its processors cost what this host's do."""
        cores_each = columns["cores"] / self._machine.widths
        state = used * cores_each, self._machine.per_host(asleep) > 0
        taken = free.clip(1, job.size)
        seconds = columns["run_time"]
        if job.estimate == np.inf:
            seconds = _WITHOUT_A_LIMIT * self._reference_speed / columns["speed"]
        joules = self._power.added_energy(*state, taken * cores_each, seconds)
        return {
            "asleep": state[1],
            "added_energy": joules * job.size / taken,
            **{name: self._power.column(name, *state) for name in POWER_COLUMNS},
        }

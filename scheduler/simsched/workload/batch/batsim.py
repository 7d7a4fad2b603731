"""Batsim's JSON workloads, versions 4 and 5."""

import json
import math
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct

from simsched.base.bounds import MAX_TASKS, check_count
from simsched.base.errors import InputError, choices_hint, located
from simsched.base.notes import note_labels, note_unused
from simsched.files.jsonfile import Amount, keys_beyond, typed
from simsched.workload.batch.jobs import NO_LABELS, JobRecord, Labels, Trace
from simsched.workload.batch.profiles import (
    DelayStep,
    HomogeneousTask,
    JobProfile,
    ParallelTask,
    ProfileStep,
)

Count = Annotated[int, Meta(ge=1)]

_SPREADS = {
    "DefinedAmountsUsedForEachValue": "",
    "DefinedAmountsSpreadUniformly": "pairs",
    "defined_amount_used_for_each_value": "",
    "defined_amount_spread_uniformly": "pairs",
}
_TOTALS = ("parallel_homogeneous_total", "msg_par_hg_tot")
_DEEPEST = 100
_REMARKS = ("description", "command", "date", "version")


class _Job(Struct):
    id: int | str
    subtime: Amount
    res: Count
    profile: int | str
    walltime: float | None = None


_JOB_KEYS = frozenset(_Job.__struct_fields__)


class _Workload(Struct):
    jobs: list[_Job]
    profiles: dict[str, dict[str, Any]]
    nb_res: Any = None


class _Common(Struct):
    type: str
    ret: int = 0


class _Delay(Struct):
    delay: Amount


class _Parallel(Struct):
    cpu: list[Amount] = []
    com: list[Amount] = []


class _Homogeneous(Struct):
    cpu: Amount = 0
    com: Amount = 0
    generation_strategy: str = "DefinedAmountsUsedForEachValue"


class _Sequence(Struct):
    seq: Annotated[list[int | str], Meta(min_length=1)]
    repeat: Count | None = None
    nb: Count = 1  # the name of `repeat` before version 3


# Each kind of profile, and the names of its type. Those with msg_ are from before version 3.
_TYPES: dict[type[Struct], tuple[str, ...]] = {
    _Delay: ("delay", "DelayProfile"),
    _Parallel: ("parallel", "ParallelTaskProfile", "ptask", "msg_par"),
    _Homogeneous: (
        "parallel_homogeneous",
        "ParallelTaskHomogeneousProfile",
        "ptask_homogeneous",
        "msg_par_hg",
        *_TOTALS,
    ),
    _Sequence: ("composed", "SequentialCompositionProfile", "sequential_composition"),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}


def read_batsim(document: Any, source: str) -> Trace:
    if isinstance(document, dict) and "tasks" in document and "jobs" not in document:
        raise InputError(f"{source}: it holds tasks, not jobs; run it with `simsched tasks`")
    workload = typed(document, _Workload, source)
    profiles = _Profiles(workload.profiles)
    jobs = []
    for job, entry in zip(workload.jobs, document["jobs"], strict=True):
        with located(f"{source}: job {job.id}"):
            profile = profiles.get(str(job.profile), job.res)
            limit = math.inf if job.walltime in (None, -1) else job.walltime
            if not limit or not limit > 0:
                raise InputError(f"walltime is {limit}; give seconds above 0, or -1 for no limit")
        record = JobRecord(
            str(job.id), job.subtime, job.res, profile.seconds, limit, profile=profile
        )
        if not entry.keys() <= _JOB_KEYS:
            record.labels = _labels(entry)
        jobs.append(record)
    unused = [
        *keys_beyond(_Workload, [document], _REMARKS),
        *(f"{key} of a profile" for key in profiles.unused_keys),
    ]
    note_unused(source, "keys", unused)
    labels = (name for job in jobs if job.labels is not NO_LABELS for name in job.labels)
    note_labels(
        source, "keys of jobs", (name for name in labels if name not in (*_REMARKS, "priority"))
    )
    hosts = workload.nb_res if isinstance(workload.nb_res, int) else None
    return Trace(source, jobs, unit="host", processors=hosts)


def _labels(job: dict[str, Any]) -> Labels:
    """Batsim 5 hands a scheduler only `extra_data`: any text, but often an object in JSON."""
    labels = {name: value for name, value in job.items() if name not in _JOB_KEYS}
    extra = labels.get("extra_data")
    if isinstance(extra, str):
        with suppress(ValueError, RecursionError):
            extra = json.loads(extra)
    if isinstance(extra, dict):
        del labels["extra_data"]
        labels = extra | labels
    return Labels({name: value for name, value in labels.items() if value is not None})


class _Profiles:
    """Only those that a job uses are read."""

    def __init__(self, definitions: dict[str, dict[str, Any]]) -> None:
        self.unused_keys: list[str] = []
        self._definitions = definitions
        self._read: dict[tuple[str, int], JobProfile] = {}

    def get(self, name: str, hosts: int, within: tuple[str, ...] = ()) -> JobProfile:
        if name not in self._definitions:
            raise InputError(f"no profile {name!r}; {choices_hint(name, self._definitions)}")
        if name in within or len(within) > _DEEPEST:
            raise InputError(f"profile {name!r} contains itself or nests too deep; flatten it")
        if (name, hosts) not in self._read:
            self._read[name, hosts] = self._build(name, hosts, (*within, name))
        return self._read[name, hosts]

    def _build(self, name: str, hosts: int, within: tuple[str, ...]) -> JobProfile:
        definition = self._definitions[name]
        place = f"profile {name!r}"
        common = typed(definition, _Common, place)
        if common.type not in _KINDS:
            raise InputError(
                f"{place} has the type {common.type!r}, which is not supported; "
                "use delay, parallel or composed profiles"
            )
        known = (*_KINDS[common.type].__struct_fields__, *_REMARKS)
        self.unused_keys += keys_beyond(_Common, [definition], known)
        if _KINDS[common.type] is not _Sequence:
            step = _step(common.type, definition, hosts, place)
            seconds = step.seconds if isinstance(step, DelayStep) else math.nan
            return JobProfile(name, (step,), 1, common.ret != 0, 1, seconds)

        sequence = typed(definition, _Sequence, place)
        parts = [self.get(str(part), hosts, within) for part in sequence.seq]
        repeat = sequence.repeat or sequence.nb
        failures = [position for position, part in enumerate(parts) if part.fails]
        if failures:  # as in Batsim, a part that fails ends the sequence
            parts = parts[: failures[0] + 1]
            repeat = 1
        steps = repeat * sum(part.step_count for part in parts)
        check_count(steps, MAX_TASKS, f"steps in {place}")
        seconds = repeat * sum(part.seconds for part in parts)
        return JobProfile(name, tuple(parts), repeat, bool(common.ret or failures), steps, seconds)


def _step(type_name: str, definition: dict[str, Any], hosts: int, place: str) -> ProfileStep:
    if _KINDS[type_name] is _Delay:
        return DelayStep(typed(definition, _Delay, place).delay)
    if not definition.keys() & {"cpu", "com"}:
        raise InputError(f"{place} has neither cpu nor com; give one")
    if _KINDS[type_name] is _Parallel:
        task = typed(definition, _Parallel, place)
        if len(task.cpu) not in (0, hosts) or len(task.com) not in (0, hosts**2):
            raise InputError(
                f"{place} has {len(task.cpu)} cpu and {len(task.com)} com values; "
                f"a job of {hosts} hosts needs {hosts} and {hosts**2}"
            )
        return ParallelTask(task.cpu, task.com)
    even = typed(definition, _Homogeneous, place)
    if (strategy := even.generation_strategy) not in _SPREADS:
        raise InputError(
            f"{place}: unknown strategy {strategy!r}; {choices_hint(strategy, _SPREADS)}"
        )
    spread = "hosts" if type_name in _TOTALS else _SPREADS[strategy]
    return HomogeneousTask(even.cpu, even.com, spread)

"""Workflows whose tasks exchange files: WfFormat and DAX."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from simsched.common import units
from simsched.common.errors import InputError, choices_hint
from simsched.common.jsonfile import Amount, typed
from simsched.common.xmlfile import attribute, fault, read_xml
from simsched.workload.tasks.model import Implementation, Requirements, TaskRecord

_DAX_FLOPS_PER_SECOND = 4.2e9  # as in SimGrid


class _Step(NamedTuple):
    id: str
    implementation: Implementation
    parents: list[str]
    reads: Iterable[str]
    writes: Iterable[str]


def _linked_by_files(steps: list[_Step], sizes: Mapping[str, float]) -> list[TaskRecord]:
    """A file comes from the tasks that write it or, if none does, from the master's host."""
    writers = defaultdict(list)
    for step in steps:
        for name in dict.fromkeys(step.writes):
            writers[name].append(step.id)
    tasks = []
    for step in steps:
        after, from_master = dict.fromkeys(step.parents, 0.0), 0.0
        for name in dict.fromkeys(step.reads):
            others = [writer for writer in writers[name] if writer != step.id]
            for writer in [writer for writer in others if writer in step.parents] or others:
                after[writer] = after.get(writer, 0) + sizes[name]
            from_master += 0 if others else sizes[name]
        tasks.append(TaskRecord(step.id, [step.implementation], after, 0.0, from_master))
    return tasks


class _Task(Struct, rename="camel"):
    id: str
    parents: list[str] = []
    children: list[str] = []
    input_files: list[str] = []
    output_files: list[str] = []


class _File(Struct, rename="camel"):
    id: str
    size_in_bytes: Amount


class _Run(Struct, rename="camel"):
    id: str
    runtime_in_seconds: Amount
    core_count: Amount | None = None
    memory_in_bytes: Amount | None = None


class _Specification(Struct):
    tasks: list[_Task]
    files: list[_File] = []


class _Execution(Struct):
    tasks: list[_Run]


class _Workflow(Struct):
    specification: _Specification
    execution: _Execution


def read_wfformat(document: object, path: Path, reference_speed: float) -> list[TaskRecord]:
    workflow = typed(document, _Workflow, f"{path}: as WfFormat 1.5, in workflow")
    runs = {run.id: run for run in workflow.execution.tasks}
    sizes = {file.id: file.size_in_bytes for file in workflow.specification.files}
    parents = {task.id: list(task.parents) for task in workflow.specification.tasks}
    steps = []
    for task in workflow.specification.tasks:
        place = f"{path}: task {task.id!r}"
        if task.id not in runs:
            raise InputError(f"{place} has no run time; add it to workflow.execution.tasks")
        if unknown := [name for name in task.input_files if name not in sizes]:
            raise InputError(
                f"{place} reads {unknown[0]!r}; add it to workflow.specification.files"
            )
        for child in task.children:
            if child not in parents:
                raise InputError(f"{place} has the child {child!r}; {choices_hint(child, parents)}")
            parents[child].append(task.id)
        run = runs[task.id]
        cores = math.ceil(run.core_count or 1)
        requires = Requirements(cores=cores, memory=round(run.memory_in_bytes or 0))
        work = Implementation(run.runtime_in_seconds * reference_speed * cores, requires)
        steps.append(_Step(task.id, work, parents[task.id], task.input_files, task.output_files))
    return _linked_by_files(steps, sizes)


def read_dax(path: Path) -> list[TaskRecord]:
    root = read_xml(path, "adag")
    sizes: dict[str, float] = {}
    steps = []
    for job in root.iterchildren("{*}job"):
        files = defaultdict(list)
        for use in job.iterchildren("{*}uses"):
            name = use.get("name") or attribute(use, "file", str)
            sizes.setdefault(name, attribute(use, "size", units.size, 0.0))
            files[attribute(use, "link", str)].append(name)
        work = Implementation(attribute(job, "runtime", units.seconds) * _DAX_FLOPS_PER_SECOND)
        reads, writes = (files[way] + files["inout"] for way in ("input", "output"))
        steps.append(_Step(attribute(job, "id", str), work, [], reads, writes))
    by_id = {step.id: step for step in steps}
    for child in root.iterchildren("{*}child"):
        if (name := attribute(child, "ref", str)) not in by_id:
            raise fault(child, f"no job has the id {name!r}; {choices_hint(name, by_id)}")
        by_id[name].parents.extend(
            attribute(p, "ref", str) for p in child.iterchildren("{*}parent")
        )
    return _linked_by_files(steps, sizes)

"""Pegasus's DAX workflows, versions 2 and 3."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from lxml import etree

from simsched.base import units
from simsched.base.errors import InputError, choices_hint
from simsched.base.notes import counted, note, note_unused
from simsched.files.xmlfile import Element, attribute, fault
from simsched.workload.tasks.file_flow import WorkflowStep, linked_by_files
from simsched.workload.tasks.model import Implementation, TaskRecord

DAX_SPEED = 4.2e9  # the flops in a second of run time, as in SimGrid

# What a job can have that is read, or that only describes it.
_KNOWN = {"id", "name", "namespace", "version", "runtime", "node-label", "level"}
_KNOWN |= {"dv-name", "dv-namespace", "dv-version"}
_KNOWN |= {"<uses>", "<argument>", "<stdin>", "<stdout>", "<stderr>", "<invoke>"}
_LINKS = ("input", "output", "inout")


def read_dax(root: Element, path: Path, speed: float) -> list[TaskRecord]:
    if (nested := next(root.iterchildren("{*}dax", "{*}dag"), None)) is not None:
        raise fault(nested, "a workflow inside a workflow is not read; put its jobs in its place")
    files = _Files(root)
    steps = []
    negative = 0
    unused = []
    for job in root.iterchildren("{*}job"):
        links = defaultdict(list)
        for use in job.iterchildren("{*}uses"):
            links[attribute(use, "link", units.word, "none")].append(files.add(use))
        run_time = _value(job, "runtime", units.seconds)
        if run_time is None:
            raise fault(job, 'it has no run time; add runtime="SECONDS" to the job itself')
        negative += run_time < 0
        unused += [*_unused_parts(job), *(f'link="{way}"' for way in links if way not in _LINKS)]
        reads, writes = (links[way] + links["inout"] for way in ("input", "output"))
        work = Implementation(max(run_time, 0) * speed)
        labels = {"name": job.get("name", "")}
        steps.append(WorkflowStep(attribute(job, "id", str), work, [], reads, writes, labels))
    _add_parents(root, steps)
    for part in root:
        if (tag := etree.QName(part).localname) not in ("job", "child", "file", "filename"):
            keys = [str(entry.get("key")) for entry in part.iter("{*}profile")]
            unused.append(f"<{tag}> with {', '.join(keys)}" if keys else f"<{tag}>")
    note_unused(path, "parts", unused)
    if negative:
        note(f"a negative run time is taken as 0, in {counted(negative, 'job')}.", path)
    return linked_by_files(steps, files.sizes(path))


class _Files:
    def __init__(self, root: Element) -> None:
        self._stated: dict[str, list[float]] = {}
        self._used: set[str] = set()
        for file in root.iterchildren("{*}file"):
            self._state(file)

    def add(self, use: Element) -> str:
        self._used.add(name := self._state(use))
        return name

    def sizes(self, path: Path) -> dict[str, float]:
        doubts: Counter[str] = Counter()
        for name, sizes in self._stated.items():
            if name in self._used and not sizes:
                doubts["a missing size is taken as 0"] += 1
            elif name in self._used and sizes[0] < 0:
                doubts["a negative size is taken as 0"] += 1
            elif len(set(sizes)) > 1:
                doubts["of several sizes, the first is taken"] += 1
        for doubt, count in doubts.items():
            note(f"{doubt}, for {counted(count, 'file')}.", path)
        return {name: max(sizes[0], 0) if sizes else 0 for name, sizes in self._stated.items()}

    def _state(self, element: Element) -> str:
        name = element.get("name") or attribute(element, "file", str)
        size = _value(element, "size", units.size)
        self._stated.setdefault(name, []).extend([] if size is None else [size])
        return name


def _value(element: Element, name: str, convert: Callable[[str], float]) -> float | None:
    """An attribute in version 2. Version 3 has a <profile> or <metadata> with that key."""
    if element.get(name) is not None:
        return attribute(element, name, units.signed(convert))
    for entry in element.iterchildren("{*}profile", "{*}metadata"):
        if entry.get("key", "").lower() == name:
            try:
                return units.signed(convert)((entry.text or "").strip())
            except InputError as error:
                raise fault(entry, f"{name}: {error}") from None
    return None


def _unused_parts(job: Element) -> Iterator[str]:
    inside = (child.get("key") or f"<{etree.QName(child).localname}>" for child in job)
    return (name for name in (*map(str, job.keys()), *inside) if name.lower() not in _KNOWN)


def _add_parents(root: Element, steps: list[WorkflowStep]) -> None:
    by_id = {step.id: step for step in steps}
    for child in root.iterchildren("{*}child"):
        if (name := attribute(child, "ref", str)) not in by_id:
            raise fault(child, f"no job has the id {name!r}; {choices_hint(name, by_id)}")
        parents = child.iterchildren("{*}parent")
        by_id[name].parents.extend(attribute(parent, "ref", str) for parent in parents)

"""Graphviz files, as SimGrid reads them."""

from pathlib import Path

from simsched.base import units
from simsched.base.errors import InputError, located
from simsched.base.notes import note_unused
from simsched.workload.tasks.dot_syntax import DotGraph
from simsched.workload.tasks.model import Implementation, TaskRecord

# Attributes that are read, or that only affect a drawing.
_KNOWN = {"size", "key", "label", "xlabel", "tooltip", "shape", "style", "penwidth", "arrowhead"}
_KNOWN |= {"color", "fillcolor", "fontcolor", "fontname", "fontsize", "pos", "width", "height"}


def read_dot(text: str, path: Path) -> list[TaskRecord]:
    graph = DotGraph(text, path)
    used = (name for each in (*graph.nodes.values(), *graph.edges.values()) for name in each)
    note_unused(path, "attributes", (name for name in used if name not in _KNOWN))
    after: dict[str, dict[str, float]] = {name: {} for name in graph.nodes}
    for (source, target, _), attributes in graph.edges.items():
        size = attributes.get("size", "").strip()
        with located(f"{path}: edge {source} -> {target}"):
            sent = 0 if size.startswith("-") else units.size(size or 0)
        after[target][source] = after[target].get(source, 0) + sent

    # SimGrid puts every other task after `root` and before `end`, unless edges say otherwise.
    followed = {name for inputs in after.values() for name in inputs}
    has_root, has_end = after.get("root") == {}, "end" in after and "end" not in followed
    for name in [name for name in after if name not in ("root", "end")]:
        if has_root and not after[name]:
            after[name]["root"] = 0
        if has_end and name not in followed:
            after["end"][name] = 0

    tasks = []
    for name, inputs in after.items():
        with located(f"{path}: node {name!r}"):
            size = graph.nodes[name].get("size", "").strip()
            if not size and name not in ("root", "end"):
                raise InputError(f'it has no size; declare it, as in {name} [size="1e9"]')
            tasks.append(TaskRecord(name, [Implementation(units.flops(size or 0))], inputs))
    return tasks

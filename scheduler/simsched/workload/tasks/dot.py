"""Graphviz files, as SimGrid reads them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simsched.common import units
from simsched.common.errors import InputError, located
from simsched.common.files import read_text
from simsched.workload.tasks.model import Implementation, TaskRecord


def read_dot(path: Path) -> list[TaskRecord]:
    sizes: dict[str, str] = {"root": "0", "end": "0"}
    after: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for source, target, size in _statements(_parse(path), {}):
        after.setdefault(source, {})
        if target is None:
            sizes |= {source: size} if size else {}
            continue
        inputs = after[target]
        with located(f"{path}: edge {source} -> {target}"):
            sent = 0 if size.startswith("-") else units.size(size or 0)
        inputs[source] = inputs.get(source, 0) + sent

    # SimGrid puts every other task after `root` and before `end`.
    followed = {name for inputs in after.values() for name in inputs}
    for name in [name for name in after if name not in ("root", "end")]:
        if "root" in after and not after[name]:
            after[name]["root"] = 0
        if "end" in after and name not in followed:
            after["end"][name] = 0

    tasks = []
    for name, inputs in after.items():
        with located(f"{path}: node {name!r}"):
            if name not in sizes:
                raise InputError(f'it has no size; declare it, as in {name} [size="1e9"]')
            tasks.append(TaskRecord(name, [Implementation(units.flops(sizes[name]))], inputs))
    return tasks


def _parse(path: Path) -> Any:
    from pydot.dot_parser import GraphParser
    from pyparsing import ParseBaseException

    try:
        graphs = GraphParser.parser.parse_string(read_text(path), parse_all=True)
    except ParseBaseException as error:
        raise InputError(f"{path}, line {error.lineno}: not DOT; mend that line") from None
    if len(graphs) != 1 or graphs[0].get_type() != "digraph":
        raise InputError(f"{path}: expected one digraph, with -> for its edges")
    return graphs[0]


def _statements(graph: Any, inherited: dict[str, str]) -> Iterator[tuple[str, str | None, str]]:
    """Each node as (name, None, size) and each edge as (source, target, size), in file order."""
    defaults = dict(inherited)
    parts = [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()]
    for part in sorted(parts, key=lambda part: part.get_sequence()):
        size = str(part.get_attributes().get("size", "")).strip('" ')
        if hasattr(part, "get_subgraphs"):
            yield from _statements(part, defaults)
        elif hasattr(part, "get_source"):
            for source in _names(part.get_source()):
                for target in _names(part.get_destination()):
                    yield source, target, size or defaults.get("edge", "")
        elif part.get_name() in ("node", "edge", "graph"):
            defaults |= {part.get_name(): size} if size else {}
        else:
            yield part.get_name().strip('"'), None, size or defaults.get("node", "")


def _names(end: Any) -> list[str]:
    """An edge's end is one node, or several in braces."""
    return [name.strip('"') for name in ([end] if isinstance(end, str) else end["nodes"])]

"""Graphviz files, as SimGrid reads them."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise, product
from pathlib import Path

from simsched.base import units
from simsched.base.errors import InputError, located
from simsched.base.notes import note_unused
from simsched.workload.tasks.model import Implementation, TaskRecord

Attributes = dict[str, str]

_DEEPEST = 100
_KEYWORDS = ("strict", "digraph", "graph", "subgraph", "node", "edge")
_HYPHENATED = re.compile(r"[^\W\d][\w.]*(-\w+)+")
_TOKEN = re.compile(
    r"""(?:\s+ | //.* | \#.* | /\*(?s:.*?)\*/)*+
    (?: (?P<word>   -?[\d.]+[eE][-+]\d+\w* | -?[\w.\x80-\U0010ffff]+ )
      | "(?P<text>  (?:[^"\\]+ | \\(?s:.))*+ )"
      | <(?P<html>  (?:[^<>]+ | <[^<>]*>)*+ )>
      | (?P<mark>   -> | -- | \S | \Z ) )""",
    re.VERBOSE,
)


@dataclass
class _Subgraph:
    """It starts with the defaults around it. Those that it sets do not hold outside it."""

    parent: "_Subgraph | None" = None
    own_defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}})
    members: dict[str, None] = field(default_factory=dict)
    named: dict[str, "_Subgraph"] = field(default_factory=dict)

    def defaults(self, kind: str) -> Attributes:
        return (self.parent.defaults(kind) if self.parent else {}) | self.own_defaults[kind]


class DotGraph:
    """The nodes and edges of one digraph, in the order in which they first appear."""

    def __init__(self, text: str, path: Path) -> None:
        self.nodes: dict[str, Attributes] = {}
        self.edges: dict[tuple[str, str, Hashable], Attributes] = {}
        self._tokens = _Tokens(text, path)
        self._edge_numbers = count()
        self._is_strict = self._tokens.accept("strict")
        self._tokens.expect("digraph", "write digraph, with -> for its edges")
        self._tokens.accept_name()
        self._body(_Subgraph(), depth=0)
        self._tokens.expect("", "keep one graph in the file")

    def _body(self, graph: _Subgraph, depth: int) -> None:
        tokens = self._tokens
        if depth > _DEEPEST:
            raise tokens.fault(f"subgraphs nest over {_DEEPEST} deep; flatten them")
        tokens.expect("{", "put the statements in { }")
        while not tokens.accept("}"):
            if (kind := tokens.kind) in ("node", "edge", "graph"):
                tokens.advance()
                graph.own_defaults.get(kind, {}).update(self._attributes())
            elif not tokens.accept(";"):
                self._statement(graph, depth)

    def _statement(self, graph: _Subgraph, depth: int) -> None:
        tokens = self._tokens
        is_subgraph = tokens.kind in ("subgraph", "{")
        first = None if is_subgraph else tokens.name()
        if tokens.accept("="):  # an attribute of the graph
            tokens.name()
            return
        ends = [self._end(graph, depth, first)]
        while tokens.accept("->"):
            ends.append(self._end(graph, depth))
        if tokens.kind == "--":
            raise tokens.fault("'--' has no direction; write ->")
        attributes = self._attributes()
        if len(ends) == 1 and not is_subgraph:
            for name in ends[0]:
                self.nodes[name] |= attributes
        for sources, targets in pairwise(ends):
            for source, target in product(sources, targets):
                self._add_edge(graph, source, target, attributes)

    def _end(self, graph: _Subgraph, depth: int, first: str | None = None) -> list[str]:
        """One end of an edge: a list of nodes, or all those of a subgraph."""
        tokens = self._tokens
        if first is None and tokens.kind in ("subgraph", "{"):
            title = tokens.accept_name() if tokens.accept("subgraph") else None
            inner = graph.named.setdefault(title, _Subgraph(graph)) if title else _Subgraph(graph)
            self._body(inner, depth + 1)
            graph.members |= inner.members
            return list(inner.members)
        names = [tokens.name() if first is None else first]
        while tokens.kind in (":", ","):
            is_port = tokens.kind == ":"
            tokens.advance()
            name = tokens.name()
            if not is_port:
                names.append(name)
        for name in names:
            graph.members[name] = None
            if name not in self.nodes:  # defaults apply only when a node is made
                self.nodes[name] = graph.defaults("node")
        return names

    def _add_edge(self, graph: _Subgraph, source: str, target: str, own: Attributes) -> None:
        """An edge that is written twice is two, unless the graph is strict or they share a key."""
        key = None if self._is_strict else own.get("key") or next(self._edge_numbers)
        if (source, target, key) not in self.edges:
            self.edges[source, target, key] = graph.defaults("edge")
        self.edges[source, target, key] |= own

    def _attributes(self) -> Attributes:
        tokens = self._tokens
        attributes = {}
        while tokens.accept("["):
            while not tokens.accept("]"):
                name = tokens.name()
                attributes[name] = tokens.name() if tokens.accept("=") else "true"
                if tokens.kind in (",", ";"):
                    tokens.advance()
        return attributes


class _Tokens:
    """`kind` is that of the next token: "name", a keyword, a mark, or "" at the end."""

    def __init__(self, text: str, path: Path) -> None:
        self._text = text
        self._path = path
        self._matches: Iterator[re.Match[str]] = _TOKEN.finditer(text)
        self.kind = self._value = ""
        self.advance()

    def advance(self) -> None:
        if not (match := next(self._matches, None)):
            return
        group = match.lastgroup or "mark"
        self._value = match[group]
        self._position = match.start(group)
        if group == "word" and (joined := _HYPHENATED.match(self._text, self._position)):
            raise self.fault(f"to Graphviz, {joined[0]} is several names; put it in double quotes")
        if group == "mark":
            self.kind = self._value
        elif group == "word" and self._value.lower() in _KEYWORDS:
            self.kind = self._value.lower()
        else:
            self.kind = "name"
            self._value = self._value.replace("\\\n", "").replace('\\"', '"')

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, remedy: str) -> None:
        if not self.accept(kind):
            raise self._unexpected(remedy)

    def accept_name(self) -> str | None:
        return self.name() if self.kind == "name" else None

    def name(self) -> str:
        name = self._value
        self.expect("name", "expected a name or a value; put it in double quotes")
        return name + self.name() if self.accept("+") else name

    def fault(self, message: str) -> InputError:
        line = self._text.count("\n", 0, self._position) + 1
        return InputError(f"{self._path}, line {line}: {message}")

    def _unexpected(self, remedy: str) -> InputError:
        if self.kind in ("", '"'):
            return self.fault("the graph does not end; close each quote, [ and {")
        return self.fault(f"not DOT (unexpected {self._value[:40]!r}); {remedy}")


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
    has_root = after.get("root") == {}
    has_end = "end" in after and "end" not in followed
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

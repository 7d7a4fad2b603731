"""The task graph of a tiled QR factorisation, under each elimination tree."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count

from simsched.base.bounds import MAX_TASKS, check_count
from simsched.base.errors import InputError, choices_hint
from simsched.workload.tasks.model import Implementation, InputFile, TaskRecord

Elimination = tuple[int, int]  # the row that is zeroed, and the pivot row that does it
Tree = Callable[[int, int], list[list[Elimination]]]  # from P and Q, a list for each column
Tile = tuple[int, int]

_WEIGHTS = {"GEQRT": 4, "UNMQR": 6, "TTQRT": 2, "TTMQR": 6, "TSQRT": 6, "TSMQR": 12}
_WORK = {kernel: [Implementation(weight * 1e9)] for kernel, weight in _WEIGHTS.items()}
_LABELS = {kernel: {"name": kernel} for kernel in _WEIGHTS}


def _flat(rows: list[int]) -> list[Elimination]:
    return [(row, rows[0]) for row in rows[1:]]


def _binary(rows: list[int]) -> list[Elimination]:
    pairs = list(zip(rows[1::2], rows[::2], strict=False))
    return pairs + _binary(rows[::2]) if pairs else []


def _plasma(rows: list[int], width: int) -> list[Elimination]:
    groups = [rows[first : first + width] for first in range(0, len(rows), width)]
    return [pair for group in groups for pair in _flat(group)] + _binary(rows[::width])


def _fibonacci(rows: list[int]) -> list[Elimination]:
    groups: list[list[int]] = []
    rest = rows[1:]
    while rest:
        width = len(groups) + 1
        groups = [rest[:width], *groups]
        rest = rest[width:]
    return [(row, row - len(group)) for group in groups for row in group]


def _greedy(height: int, width: int) -> list[list[Elimination]]:
    columns: list[list[Elimination]] = []
    ready_in = dict.fromkeys(range(height), 0)  # the round from which a row can take part
    for _ in range(width):
        left = sorted(ready_in)
        eliminations = []
        next_ready_in = {}
        for turn in count(min(ready_in.values())):
            if len(left) == 1:
                break
            ready = [row for row in left if ready_in[row] <= turn]
            half = len(ready) // 2
            for place in range(len(ready) - half, len(ready)):
                eliminations.append((ready[place], ready[place - half]))
                next_ready_in[ready[place]] = turn + 1
            left = [row for row in left if row not in next_ready_in]
        columns.append(eliminations)
        ready_in = next_ready_in
    return columns


def _tree(name: str) -> Tree:
    if name == "greedy":
        return _greedy
    by_column = {"flat": _flat, "flat-ts": _flat, "binary": _binary, "fibonacci": _fibonacci}
    if plasma := re.fullmatch(r"plasma-([1-9]\d*)", name):
        by_column[name] = lambda rows: _plasma(rows, int(plasma[1]))
    if name not in by_column:
        hint = choices_hint(name, [*by_column, "greedy", "plasma-5"])
        raise InputError(f"unknown tree {name!r}; {hint}")
    return lambda height, width: [by_column[name](list(range(k, height))) for k in range(width)]


def tiled_qr(spec: str, tile_bytes: float) -> list[TaskRecord]:
    match = re.fullmatch(r"qr:(\d+)[xX](\d+):([^:]+)", spec)
    if not match or not 1 <= int(match[2]) <= int(match[1]):
        raise InputError(
            "expected qr:PxQ:TREE with P at least Q and one tree, such as qr:8x4:greedy"
        )
    height = int(match[1])
    width = int(match[2])
    check_count(height * width, MAX_TASKS, "tiles")
    check_count(2 * sum((height - k) * (width - k) for k in range(width)), MAX_TASKS, "tasks")
    last_writer: dict[Tile, str] = {}
    tasks = []
    for kernel, indices, tiles, factor in _kernels(height, width, match[3]):
        name = _name(kernel, indices)
        senders = Counter(last_writer[tile] for tile in tiles if tile in last_writer)
        senders.update([factor] if factor else [])
        after = {sender: tiles_sent * tile_bytes for sender, tiles_sent in senders.items()}
        # A factorisation is the only output that several kernels read.
        files = [InputFile("factor", factor, tile_bytes)] if factor and tile_bytes else ()
        tasks.append(TaskRecord(name, _WORK[kernel], after, files=files, labels=_LABELS[kernel]))
        last_writer.update(dict.fromkeys(tiles, name))
    return tasks


def _kernels(
    height: int, width: int, tree: str
) -> Iterator[tuple[str, tuple[int, ...], list[Tile], str]]:
    """Each kernel with its indices, the tiles that it writes, and the factorisation it applies."""
    zero, update = ("TSQRT", "TSMQR") if tree == "flat-ts" else ("TTQRT", "TTMQR")
    for k, eliminations in enumerate(_tree(tree)(height, width)):
        for i in [k] if tree == "flat-ts" else range(k, height):
            yield "GEQRT", (i, k), [(i, k)], ""
            for j in range(k + 1, width):
                yield "UNMQR", (i, k, j), [(i, j)], _name("GEQRT", (i, k))
        for i, v in eliminations:
            yield zero, (i, v, k), [(i, k), (v, k)], ""
            for j in range(k + 1, width):
                yield update, (i, v, k, j), [(i, j), (v, j)], _name(zero, (i, v, k))


def _name(kernel: str, indices: tuple[int, ...]) -> str:
    return "_".join([kernel, *map(str, indices)])

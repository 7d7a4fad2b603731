"""What a score or an order of tasks is given, and how its answer is read."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import msgspec
import numpy as np

from simsched.base.errors import PolicyError, choices_hint
from simsched.base.tables import Column
from simsched.interface.power import needs_wattages, no_wattages


class TaskFacts(Protocol):
    """What is looked up only when a rule asks for it. Tasks are known by their numbers."""

    def fact(self, name: str, task: int) -> Any: ...


class Task(msgspec.Struct, frozen=True, gc=False):
    """What is being placed: a task, or a batch job. Its flops are an estimate."""

    id: str
    flops: float
    cores: float
    gpus: float = 0
    fpgas: float = 0
    memory: float = 0
    gpu_model: str = ""
    _source: tuple[TaskFacts, int] | None = None

    @property
    def labels(self) -> Mapping[str, Any]:
        labels: Mapping[str, Any] = self._fact("labels")
        return labels

    @property
    def asks_for_cpu(self) -> bool:
        """False only for a pod whose request is 0. It holds a thousandth of a core."""
        return bool(self._fact("asks_for_cpu"))

    @property
    def successors(self) -> tuple["Task", ...]:
        return tuple(self._fact("successors"))

    @property
    def rank(self) -> float:
        """HEFT's upward rank: the estimated seconds from its start to the end of the graph."""
        return float(self._fact("rank"))

    @property
    def release(self) -> float:
        return float(self._fact("release"))

    @property
    def ready(self) -> float:
        """When it became ready, or NaN if it has not."""
        return float(self._fact("ready"))

    def _fact(self, name: str) -> Any:
        if self._source is None:
            raise AttributeError(f"{name} is known only in a run of tasks, and not for {self.id}")
        facts, number = self._source
        return facts.fact(name, number)

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__[:-1])
        return f"Task({', '.join(fields)})"


class _Columns:
    __slots__ = ("_column", "_names", "_rows", "now")

    def __init__(
        self,
        column: Callable[[str], Column],
        rows: Column | None,
        names: Iterable[str] = (),
        now: float | None = None,
    ) -> None:
        self._column = column
        self._rows = rows  # None for all
        self._names = names
        if now is not None:
            self.now = now

    def __getitem__(self, name: str) -> Column:
        column = self._column(name)
        return column if self._rows is None else column.take(self._rows, axis=0)

    def __getattr__(self, name: str) -> Column:
        return self[name]

    def __len__(self) -> int:
        return len(self["index"] if self._rows is None else self._rows)

    def __dir__(self) -> list[str]:
        return [*self._names, *(["now"] if hasattr(self, "now") else [])]

    def __repr__(self) -> str:
        return f"<{len(self)} {type(self).__name__.lower()}, with {', '.join(dir(self))}>"


class Hosts(_Columns):
    """The hosts that can run a task. Each attribute is a numpy column, with a row for each host."""

    __slots__ = ()


class Tasks(_Columns):
    """The tasks to put in order. Each attribute is a numpy column, with a row for each task."""

    __slots__ = ()


class Jobs(_Columns):
    """The batch jobs to put in order. Each attribute is a numpy column, with a row for each job."""

    __slots__ = ()


class OrderView(msgspec.Struct, frozen=True):
    """What an order of tasks sees besides the tasks."""

    now: float
    hosts: Hosts


def batch_hosts(columns: Mapping[str, Column], rows: Column | None) -> Hosts:
    """The hosts of a batch run, whose columns all exist already."""

    def column(name: str) -> Column:
        if name not in columns and needs_wattages(name) and rows is not None:
            raise no_wattages(name)
        if name not in columns:
            hint = choices_hint(name, columns)
            raise AttributeError(f"in a batch run, hosts has no column {name!r}; {hint}")
        return columns[name]

    return Hosts(column, rows, columns)


Keys = tuple[Column, ...]
Score = Callable[[Hosts, Task], Any]


def keys_of(answer: Any, rows: int, rule: str, about: str, each: str) -> list[Column]:
    """A rule's answer as columns of numbers, the most significant first."""
    keys = []
    for part in answer if isinstance(answer, tuple) and answer else [answer]:
        key = np.asarray(part)
        if key.shape != (rows,) or key.dtype.kind not in "biuf":
            gave = repr(part) if key.ndim == 0 else f"{key.dtype} of shape {key.shape}"
            raise PolicyError(
                f"the {rule} gave {gave} for {about}; expected a number "
                f"for each of the {rows} {each}, or a tuple of such columns"
            )
        if math.isnan(key[key.argmin()]):  # argmin finds the first NaN, if there is one
            raise PolicyError(f"the {rule} gave NaN for {about}; look for 0 / 0 or inf - inf")
        keys.append(key)
    return keys


def best(keys: list[Column]) -> int:
    if len(keys) == 1:
        return int(keys[0].argmin())
    rows = np.flatnonzero(keys[0] == keys[0].min())
    return int(rows[best([key[rows] for key in keys[1:]])])


def ranking(keys: list[Column]) -> Column:
    return np.lexsort(keys[::-1])

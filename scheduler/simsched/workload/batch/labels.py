"""A job's labels: the fields that its workload gives it, and only users' rules can use."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping
from typing import Any


class Labels(Mapping[str, Any]):
    """A mapping that cannot be changed. Unlike a proxy of a dict, it can be copied and pickled."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def items(self) -> ItemsView[str, Any]:
        return self._values.items()

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


NO_LABELS = Labels({})  # all the jobs that have none share it


def label_types(of_jobs: Iterable[Mapping[str, Any]]) -> dict[str, type]:
    """For each label, `float` if all its values are numbers, and else `str`."""
    types: dict[str, type] = {}
    for labels in of_jobs:
        for name, value in labels.items():
            if isinstance(value, int | float):
                types.setdefault(name, float)
            else:
                types[name] = str
    return types

"""A study's keys, from its file and from the caller, with the folder that their paths start at."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simsched.base.errors import InputError
from simsched.base.rules import Spec
from simsched.files.disk import PathLike
from simsched.files.jsonfile import read_toml
from simsched.files.rules import RuleKind
from simsched.options.declare import file
from simsched.runs.kinds import KINDS
from simsched.study.model import INPUTS
from simsched.workload.source import is_generator

StudySource = PathLike | Mapping[str, Any] | None


@dataclass(frozen=True)
class Keys:
    values: dict[str, Any]
    path: Path | None  # of the study's file
    overridden: set[str]  # the keys and axes that the caller gave

    def folder_of(self, name: str) -> Path:
        return self.path.parent if self.path and name not in self.overridden else Path()


def read_keys(study: StudySource, overrides: Mapping[str, Any]) -> Keys:
    path = None if study is None or isinstance(study, Mapping) else file(study)
    own = spelled_alike(read_toml(path) if path else study if isinstance(study, Mapping) else {})
    given = spelled_alike(overrides)
    if "seeds" in given or "windows" in given:
        own = {name: value for name, value in own.items() if name not in ("seeds", "windows")}
    own_axes, given_axes = table_of("vary", own), table_of("vary", given)
    if path:  # the caller's axes join the file's
        given_axes = {axis: v for axis, v in own_axes.items() if axis not in given} | given_axes
    axes = given_axes if path or "vary" in given else own_axes
    return Keys(own | given | {"vary": axes}, path, {*given, *table_of("vary", given)})


def spelled_alike(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key_name(name): value for name, value in keys.items() if value is not None}


def key_name(name: str) -> str:
    return "workload" if name == "job" else str(name).strip().replace("-", "_")


def table_of(name: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(table := keys.get(name, {}), Mapping):
        raise InputError(f"{name} must be a table; write [{name}], and its keys below that")
    return spelled_alike(table)


def with_paths(kind: str, name: str, value: Any, move: Callable[[Path], Path]) -> Any:
    """The value of a key, with the file that it names, if any, moved."""
    declared = KINDS[kind].options.declared().get(name)
    convert = declared.convert if declared else file if name in INPUTS else None
    if value is None or not isinstance(value, str | os.PathLike):
        return value
    if convert is file:
        generated = name == "workload" and is_generator(value, KINDS[kind].generators)
        return value if generated and not move(file(value)).is_file() else str(move(file(value)))
    if isinstance(convert, RuleKind):
        spec = Spec.parse(text := os.fspath(value))
        if spec.file:
            return f"{move(spec.file)}{text[text.index('.py:') + 3 :] if '.py:' in text else ''}"
        if path := convert.file_read_by(spec):
            return f"{spec.name}:{move(path)}"
    return value

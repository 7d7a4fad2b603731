"""A study's keys, from its file and from the caller, and the labelled values of its axes."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simsched.base.errors import InputError
from simsched.base.notes import note
from simsched.base.private_paths import distinct_names
from simsched.base.rules import Spec
from simsched.files.disk import PathLike
from simsched.files.jsonfile import read_toml
from simsched.files.rules import RuleKind
from simsched.options.declare import as_json, file
from simsched.platform.roles import natural_key
from simsched.runs.kinds import KINDS
from simsched.study.model import INPUTS, options_with_parameters
from simsched.workload.source import is_generator, is_table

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


def label(value: Any) -> str:
    plain = as_json(value)
    if isinstance(plain, list):
        return ",".join(map(label, plain))
    if plain is None:
        return "default"
    return str(plain).lower() if isinstance(plain, bool) else str(plain)


def names_several(value: Any, folder: Path) -> bool:
    """Whether a platform or a workload is a list, a pattern, or a table of labels and values."""
    if isinstance(value, Mapping):
        return all(isinstance(v, str | os.PathLike) or is_table(v) for v in value.values())
    return _is_pattern(value, folder) or (_is_list(value) and not (value and is_table(value)))


def with_dotted_keys(kind: str, table: dict[str, Any]) -> dict[str, Any]:
    """Without its quotes, TOML reads "score.a" = [1, 2] as a table inside `score`."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_nested = name in options_with_parameters(kind) and isinstance(value, Mapping)
        if is_nested and value and all(_holds_values(inner) for inner in value.values()):
            flat |= {f"{name}.{key_name(key)}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def labelled(axis: str, values: Any, folder: Path) -> dict[str, Any]:
    """A table gives the labels itself."""
    if isinstance(values, Mapping) and values:
        return with_private_labels({str(name): value for name, value in values.items()})
    if axis in INPUTS and _is_pattern(values, folder):
        values = [values]
    if not _is_list(values) or not (listed := list(values)):
        raise InputError(f"{axis} is {values!r}; give a list of values, in [ ]")
    if axis in INPUTS:
        matches = [match for value in listed for match in _matches(axis, value, folder)]
        listed = _each_file_once(matches, folder)
    by_label = {
        f"table {number}" if axis == "workload" and is_table(value) else label(value): value
        for number, value in enumerate(listed, 1)
    }
    if len(by_label) < len(listed):
        ((name, _),) = Counter(map(label, listed)).most_common(1)
        raise InputError(
            f"two values of {axis} are named {name}; drop one, or name them in a table"
        )
    return with_private_labels(by_label)


def with_private_labels(by_label: dict[str, Any]) -> dict[str, Any]:
    """A full path keeps its name, and only as many folders as tell it from the others."""
    names = distinct_names(by_label)
    private = {names[text]: value for text, value in by_label.items()}
    if len(private) < len(by_label):
        ((name, _),) = Counter(names.values()).most_common(1)
        raise InputError(f"two values would both be named {name}; name them in a table")
    return private


def _each_file_once(values: list[Any], folder: Path) -> list[Any]:
    """A second copy of an instance would count as more evidence."""
    kept = []
    seen = set()
    for value in values:
        if isinstance(value, str | os.PathLike) and (path := folder / file(value)).is_file():
            if path.resolve() in seen:
                note(f"{value} is listed twice, and counts once.")
                continue
            seen.add(path.resolve())
        kept.append(value)
    return kept


def _is_list(value: Any) -> bool:
    is_one_value = isinstance(value, str | Mapping) or hasattr(value, "columns")
    return isinstance(value, Iterable) and not is_one_value


def _holds_values(value: Any) -> bool:
    return (_is_list(value) and not is_table(value)) or (
        isinstance(value, Mapping) and not any(map(_is_list, value.values()))
    )


def _is_pattern(value: Any, folder: Path) -> bool:
    if not isinstance(value, str | os.PathLike):
        return False
    return bool(re.search(r"[*?[]", os.fspath(value))) and not (folder / value).exists()


def _matches(axis: str, value: Any, folder: Path) -> list[Any]:
    if not _is_pattern(value, folder):
        return [value]
    found = glob.glob(os.path.expanduser(value), root_dir=folder, recursive=True)
    if files := sorted((name for name in found if (folder / name).is_file()), key=natural_key):
        return files
    raise InputError(f"{axis}: no file matches {value}; patterns start at {folder.absolute()}")

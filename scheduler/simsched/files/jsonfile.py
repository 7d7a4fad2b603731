"""Reading JSON and TOML files into typed structures."""

import json
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from simsched.base.errors import InputError, located
from simsched.files.disk import read_text

T = TypeVar("T")
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]

_TOO_DEEP = "it nests too deep; check that each [ and { is closed"
# By the words that the parser's own message begins with.
_JSON_REMEDIES = {
    "Expecting property name": "put the key in double quotes, or remove a comment or last comma",
    "Illegal trailing comma": "remove that comma",
    "Expecting ','": "add a comma there, or close the [ or { before it",
    "Expecting ':'": "put a colon after the key",
    "Extra data": "keep one document; put several in one list",
    "Unterminated string": "close its quotes",
    "Invalid": "write a backslash as \\\\, and a line break as \\n",
}


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    try:
        with located(path):
            return json.loads(text, object_pairs_hook=_object, parse_constant=_not_a_number)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        remedies = (fix for sign, fix in _JSON_REMEDIES.items() if error.msg.startswith(sign))
        remedy = next(remedies, "put text in double quotes, and remove a comment or last comma")
        if error.pos >= len(text.rstrip()):
            remedy = "the file is cut short; fetch or save it again"
        raise InputError(f"{place}: not JSON ({error.msg}); {remedy}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{path}: a number has thousands of digits; write it as 1e9") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        remedy = 'write each key once, as key = value, with "text" in quotes'
        raise InputError(f"{path}: not TOML: {error}; {remedy}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None


def typed(data: object, shape: type[T], place: object) -> T:
    """Numbers written as text are accepted."""
    try:
        return msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).replace("`", "'").partition(" - at ")
        if where:
            where = ", at " + where.strip("'").removeprefix("$").lstrip(".")
        raise InputError(f"{place}{where}: {cause}; {_remedy_for(cause)}") from None


def keys_beyond(
    shape: type[msgspec.Struct], objects: Iterable[Mapping[str, Any]], harmless: Collection[str]
) -> list[str]:
    """The keys of these objects that `shape` does not read, other than the harmless ones."""
    keys = {key: None for each in objects for key in each}
    return [k for k in keys if k not in shape.__struct_encode_fields__ and k not in harmless]


def _remedy_for(cause: str) -> str:
    if "missing required field" in cause:
        return "add it"
    for kind, remedy in (
        ("'array' of length", "give it at least one item"),
        ("'array", "write a list, in [ ]"),
        ("'object", "write keys and values, in { }"),
        ("'str", "write text, in double quotes"),
        ("'int' >", "give a larger whole number"),
        ("'float' >", "give a number from 0 up"),
        ("'int' <", "give a smaller number"),
        ("'float' <", "give a smaller number"),
        ("'int", "write a whole number, with no unit"),
    ):
        if cause.startswith(f"Expected {kind}"):
            return remedy
    return "write a plain number, with no unit"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key!r} appears twice in one object; keep one")
    return members


def _not_a_number(word: str) -> None:
    raise InputError(f"{word} is not a JSON number; write a finite one")

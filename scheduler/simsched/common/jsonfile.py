"""Reading JSON and TOML files into typed structures."""

import json
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from simsched.common.errors import InputError, located
from simsched.common.files import read_text

T = TypeVar("T")
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        with located(path):
            return json.loads(text, object_pairs_hook=_object, parse_constant=_not_a_number)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not JSON ({error.msg}); mend that line") from None
    except (RecursionError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path}: not usable JSON ({error}); is this the right file?") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not TOML: {error}; mend that line") from None


def typed(data: object, shape: type[T], place: object) -> T:
    """Numbers written as text are accepted."""
    try:
        return msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).replace("`", "'").partition(" - at ")
        where = f", at {where.strip(chr(39)).removeprefix('$').lstrip('.')}" if where else ""
        raise InputError(f"{place}{where}: {cause}; correct that") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key!r} appears twice in one object; keep one")
    return members


def _not_a_number(word: str) -> None:
    raise InputError(f"{word} is not a JSON number; write a finite one")

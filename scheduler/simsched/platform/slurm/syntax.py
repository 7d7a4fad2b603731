"""The lines of slurm.conf, and of the files that it includes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simsched.base.errors import InputError, located
from simsched.files.disk import read_text

_PAIR = re.compile(r'\s*([\w./]+)\s*=\s*("[^"]*"(?!\S)|(?![\w./]+\s*=\s)\S*)')
_YES = ("yes", "true", "up", "1")
_NO = ("no", "false", "down", "0")


class Line(NamedTuple):
    place: str
    number: int
    pairs: dict[str, str]  # by the keys in lower case, the first of which says what the line is
    spelling: dict[str, str]  # of each key


def is_slurm_conf(data: bytes) -> bool:
    head = data[:200_000].replace(b"\0", b"")  # in UTF-16, each letter has a zero beside it
    keys = rb"(?im)(^|\r)\W*(NodeName|PartitionName|ClusterName|SlurmctldHost)\s*="
    return not re.match(rb"\W*<", head[:100]) and bool(re.search(keys, head))


def is_yes(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise InputError(f"cannot read {text!r}; expected YES or NO")
    return text.lower() in _YES


def read_lines(path: Path, files: list[Path], outer: tuple[Path, ...] = ()) -> Iterator[Line]:
    """`files` gets each file that is read."""
    if path.resolve() in outer:
        raise InputError(f"{path} includes itself; remove that Include")
    files.append(path)
    cluster = ""
    for number, text in _joined(read_text(path)):
        place = f"{path}, line {number}"
        if match := re.fullmatch(r"(?i)include\s+(\S+)", text):
            with located(place):
                yield from read_lines(
                    _included(path, match[1].replace("%c", cluster)),
                    files,
                    (*outer, path.resolve()),
                )
            continue
        pairs = _PAIR.findall(text)
        if not pairs or _PAIR.sub("", text).strip():
            raise InputError(
                f"{place}: cannot read {text[:60]!r}; expected KEY=VALUE, with no spaces in it"
            )
        values = {key.lower(): value.strip('"') for key, value in pairs}
        cluster = values.get("clustername", cluster)
        yield Line(place, number, values, {key.lower(): key for key, _ in pairs})


def _included(path: Path, name: str) -> Path:
    """A copy of the configuration has its parts beside it, wherever they lie on the cluster."""
    beside = path.parent / Path(name).name
    return beside if Path(name).is_absolute() and beside.is_file() else path.parent / name


def _joined(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with each line that ends in a backslash joined to the next."""
    first, whole = 0, ""
    for number, line in enumerate(f"{text}\n".split("\n"), 1):
        first, whole = first or number, whole + re.split(r"(?<!\\)#", line)[0].rstrip()
        if whole.endswith("\\"):
            whole = whole[:-1]
            continue
        if whole.strip():
            yield first, whole.strip()
        first, whole = 0, ""

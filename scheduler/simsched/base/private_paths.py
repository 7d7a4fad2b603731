"""Results are published, so they name files without the folders that those lay in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# A value is a path or a rule's file, and then perhaps parameters, which commas end.
_FOLDERS_IN_A_VALUE = re.compile(
    r"^/(?:(?!\.py:).)*/|(?<=[:=,\['\"])(?!(?<=:)//\w)/(?:(?!\.py:)[^,])*/"
)
_QUOTED_FOLDERS = re.compile(r"(?<=[\"'])/[^\"'\n]*/")
_START_OF_A_PATH = r"(?<![^\s\"'`(\[=:,])"
_BARE_FOLDERS = re.compile(_START_OF_A_PATH + r"(?:/[^\s/:\"']+)+/")


def without_folders(value: Any, kept: int = 0) -> Any:
    """An option's value in JSON. Each full path in it keeps only so many of its last folders."""

    def last_folders(match: re.Match[str]) -> str:
        folders = match[0].strip("/").split("/")
        return "".join(f"{name}/" for name in folders[max(0, len(folders) - kept) :])

    if isinstance(value, str):
        return _FOLDERS_IN_A_VALUE.sub(last_folders, value)
    if isinstance(value, list):
        return [without_folders(item, kept) for item in value]
    if isinstance(value, dict):
        return {name: without_folders(item, kept) for name, item in value.items()}
    return value


def flag_without_folders(word: str) -> str:
    if not word.startswith("--"):
        return str(without_folders(word))
    flag, equals, value = word.partition("=")
    return f"{flag}{equals}{without_folders(value)}"


def distinct_names(values: Iterable[str]) -> dict[str, str]:
    """For each value, itself with only as many folders as tell it from the others."""
    names = {value: without_folders(value) for value in values}
    for kept in range(1, max((value.count("/") for value in names), default=0)):
        by_name = defaultdict(list)
        for value, name in names.items():
            by_name[name].append(value)
        for alike in by_name.values():
            if len(alike) > 1:
                names |= {value: without_folders(value, kept) for value in alike}
    return names


def prose_without_folders(text: str, files: Iterable[Path] = ()) -> str:
    """A note or an error. Only by knowing `files` can we tell where a folder with spaces ends."""
    folders = {f"{path.parent}/" for path in files if path.is_absolute()} - {"//"}
    for folder in sorted(folders, key=len, reverse=True):
        # What is left is a full path again, so that the next two steps take any folders below.
        text = re.sub(_START_OF_A_PATH + re.escape(folder), "/folder/", text)
    return _BARE_FOLDERS.sub("", _QUOTED_FOLDERS.sub("", text))

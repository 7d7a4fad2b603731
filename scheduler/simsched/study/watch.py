"""Noticing that a file has changed since a study began. Its runs would be of two versions."""

from collections.abc import Iterable
from pathlib import Path

from simsched.base.errors import InputError


class Watch:
    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, ...] | None] = {}

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = _stamp(path)

    def refuse_changes(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path in self._stamps and _stamp(path) != self._stamps[path]:
                raise InputError(
                    f"{path} changed while the study ran, and no run since then is kept; "
                    "run the study again and leave the file alone, or remove it first if it is a "
                    "rule's own output"
                )


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Unlike a hash, it also shows an edit that was undone, which a run may have met."""
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

"""Writing a folder so that it appears whole or not at all, and replaces only a result."""

import ctypes
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simsched.common.errors import InputError
from simsched.common.files import unwritable

SUMMARY = "summary.json"
_MADE_FROM_A_RESULT = ("report.html", "figures")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def read_summary(folder: Path) -> dict[str, Any] | None:
    """None unless the folder is a result."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None
    ours = isinstance(summary, dict) and {"format_version", "kind", "versions"} <= summary.keys()
    return summary if ours else None


def check_destination(folder: Path) -> None:
    """Find out before a long run whether its result can be saved."""
    with _draft_beside(folder):
        pass


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `folder` if all goes well."""
    with _draft_beside(folder) as draft:
        yield draft
        target = folder.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        if summary := read_summary(target):
            _keep_users_files(target, draft, summary)
            _exchange(draft, target)
        else:
            draft.rename(target)


@contextmanager
def _draft_beside(folder: Path) -> Iterator[Path]:
    try:
        target = folder.resolve()
        if (
            target.exists()
            and not read_summary(target)
            and (target.is_file() or any(target.iterdir()))
        ):
            raise InputError(f"{folder} exists and is not a result; choose a new or empty folder")
        if Path.cwd().is_relative_to(target):
            raise InputError(f"{folder} holds the working directory; choose a folder inside it")
        existing = next(parent for parent in target.parents if parent.exists())
        draft = existing / f".{target.name}.{os.urandom(4).hex()}"
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise unwritable(folder, error) from None


def _keep_users_files(old: Path, draft: Path, summary: dict[str, Any]) -> None:
    ours = {SUMMARY, *_MADE_FROM_A_RESULT, *(f"{name}.csv" for name in summary.get("tables", ()))}
    for entry in old.iterdir():
        copy = draft / entry.name
        if entry.name in ours or copy.exists():
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, copy, symlinks=True)
        else:
            shutil.copy2(entry, copy, follow_symlinks=False)


def _exchange(draft: Path, target: Path) -> None:
    swap = getattr(ctypes.CDLL(None), "renameat2", lambda *_: -1)
    if swap(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
        return
    aside = target.rename(f"{draft}.old")  # NFS and Lustre cannot swap in one step
    try:
        draft.rename(target)
    finally:
        aside.rename(draft if target.exists() else target)

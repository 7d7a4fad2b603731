"""Writing a file for the user, and never over one of theirs.

A CSV file or a figure has no room for a mark, and a mark would outlast the user's edits. So we know
our files by their hashes, each of which names an empty file in the cache.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from simsched.base.errors import InputError
from simsched.files.disk import fingerprint, real_path, unwritable, write_bytes


def check_output(path: Path, data: bytes, inputs: Iterable[Path], *, force: bool) -> None:
    """Refuse to write `data` there if something would be lost."""
    try:
        if not real_path(path).is_file():
            return
        if any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(f"{path} is an input of this command; write to another file")
        if force or is_ours(path) or path.stat().st_size == 0:
            return
        if fingerprint(path)["sha256"] == hashlib.sha256(data).hexdigest():
            return
    except OSError as error:
        raise unwritable(path, error) from None
    raise InputError(
        f"{path} is your own file, or has changed since simsched wrote it; "
        "choose another name, or replace it with --force"
    )


def write_output(path: Path, data: bytes) -> None:
    write_bytes(path, data)
    with suppress(OSError):  # then replacing the file will take --force
        receipt = _receipts() / hashlib.sha256(data).hexdigest()
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def is_ours(path: Path) -> bool:
    """Whether the file is as `write_output` wrote it."""
    digest = fingerprint(path)["sha256"]
    return digest is not None and (_receipts() / digest).exists()


def _receipts() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("simsched") / "written"

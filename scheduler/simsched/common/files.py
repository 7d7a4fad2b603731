"""Reading the user's files."""

import gzip
import hashlib
import os
import zlib
from pathlib import Path

from simsched.common.bounds import MAX_FILE_BYTES, MAX_JOBS, check_count
from simsched.common.errors import InputError, located

PathLike = str | os.PathLike[str]


def read_bytes(path: Path) -> bytes:
    """The content of a plain or gzipped file."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            chunks, length = [], 0
            while length <= MAX_FILE_BYTES and (chunk := stream.read(2**24)):
                chunks.append(chunk)
                length += len(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged gzip file ({error}); fetch it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    if length > MAX_FILE_BYTES:
        raise InputError(f"{path}: holds over {MAX_FILE_BYTES >> 30} GiB, the limit; use a part")
    return b"".join(chunks)


def read_text(path: Path, errors: str = "strict") -> str:
    data = read_bytes(path)
    try:
        text = data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8")
    if len(text) > MAX_JOBS and extension(path) != ".json":
        with located(path):
            check_count(text.count("\n"), MAX_JOBS + 1000, "lines")
    return text


def write_text(path: Path, text: str) -> None:
    """Replace the file whole or not at all. A name that ends in .gz is compressed."""
    data = gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode()
    write_bytes(path, data)


def write_bytes(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror}; free space or choose another place")


def extension(path: Path) -> str:
    """The lower-case suffix, looking through .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def fingerprint(path: Path) -> dict[str, str | None]:
    if not path.is_file():  # a pipe cannot be read twice
        return {"name": path.name, "sha256": None}
    with path.open("rb") as file:
        return {"name": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}

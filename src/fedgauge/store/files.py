"""Atomic writes, safe file names, checksums, and the format version of every stored file."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedgauge.errors import DISK_ERRORS, InputError, NewerFormatError, WriteError, causes
from fedgauge.records import Json, fingerprint, to_json

FORMAT = 4


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report any failure to write inside the block as a `WriteError` that names `path`."""
    try:
        yield
    except (OSError, WriteError) as error:
        raise WriteError.of(path, error) from None


def _temporary_name(path: Path) -> Path:
    """A hidden name that no other process has, beside `path`, so that a rename can replace it."""
    if not path.parent.exists():  # if it is a file, writing in it gives the clearer error
        path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")


@contextmanager
def atomic_file(path: Path, publish: Callable[[Path, Path], None] = os.replace) -> Iterator[Path]:
    """Yield a temporary path to write. The file replaces `path` only once it is complete.

    `publish` is given the complete file and `path`, and puts the first in place of the second.
    A link stays a link, and the file that it names is replaced.
    """
    with writing(path):
        path = Path(os.path.realpath(path))
        partial = _temporary_name(path)
        try:
            yield partial
            publish(partial, path)
        finally:
            if partial.exists():
                partial.unlink()


@contextmanager
def staging_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`, which is removed afterwards unless it was renamed.

    A failure to write in it is reported as a `WriteError` that names `path`.
    """
    with writing(path):
        staging = _temporary_name(path)
        staging.mkdir()
    try:
        yield staging
    except Exception as error:
        for cause in causes(error):
            if _is_failure_to_write(cause):
                raise WriteError.of(path, cause) from None
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _is_failure_to_write(error: BaseException) -> bool:
    """A failure to open an input names that file. NumPy's short write names none, nor a code."""
    if isinstance(error, OSError):
        return error.errno in DISK_ERRORS or error.filename is None
    return isinstance(error, WriteError)


@contextmanager
def atomic_folder(path: Path, keep: Callable[[str], bool] = lambda name: False) -> Iterator[Path]:
    """Yield a temporary folder to fill. It replaces `path` only once it is complete.

    Parameters
    ----------
    path : Path
        The folder to create or replace.
    keep : callable
        Given the name of an entry that only the existing folder has, says whether to keep it.
    """
    with staging_folder(path) as staging:
        yield staging
        with writing(path):
            if path.exists():
                _copy_kept_entries(path, staging, keep)
            _replace_folder(path, staging)


def _copy_kept_entries(source: Path, target: Path, keep: Callable[[str], bool]) -> None:
    for entry in source.iterdir():
        if keep(entry.name) and not (target / entry.name).exists():
            copy = shutil.copytree if entry.is_dir() else shutil.copy2
            copy(entry, target / entry.name)


def _replace_folder(path: Path, replacement: Path) -> None:
    previous = _temporary_name(path)
    try:
        if path.exists():
            path.rename(previous)
        replacement.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, and create its folder if needed."""
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, document: Json, indent: int | None = 1) -> None:
    """Write `document` atomically as JSON, with today's format version under the key "format"."""
    write_bytes(path, to_json({"format": FORMAT, **document}, indent).encode() + b"\n")


def read_json(path: Path) -> Json:
    """Read a document that `write_json` wrote, and that needs no migration."""
    return read_versioned_json(path)[0]


def read_versioned_json(path: Path) -> tuple[Json, int]:
    """Return a document that `write_json` wrote, and its format version."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path, error) from None
    found = document.pop("format", None) if isinstance(document, dict) else None
    return document, checked_format(found, path)


def checked_format(found: Any, path: Path) -> int:
    """Return the format version that a file states, if this fedgauge can read it."""
    if not str(found).isdecimal():
        raise damaged(path, "it names no format version")
    if int(found) > FORMAT:
        raise NewerFormatError(
            f"{path}: it has format {found}, and this fedgauge reads up to {FORMAT}. Upgrade "
            "fedgauge."
        )
    return int(found)


def damaged(path: Path, why: object) -> InputError:
    """Return the error to raise for a stored file that cannot be read, with the reason `why`."""
    return InputError(f"{path}: missing, damaged or cut short ({why}). Copy or make it again.")


def safe_name(text: str) -> str:
    """Return a file name for any text. Different texts get names that differ in more than case."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:40]
    return f"{readable or 'site'}-{fingerprint(text)[:8]}"


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint_path(path: Path) -> str:
    """Hash a file's bytes. For a folder, which may be huge, hash its files' names, sizes, times."""
    if path.is_file():
        return checksum(path)[:24]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = _visible(subfolders)
        for name in _visible(names):
            file = Path(folder, name)
            status = file.stat() if file.exists() else file.lstat()  # a link may be broken
            description = f"{file.relative_to(path)} {status.st_size} {status.st_mtime_ns}"
            digest.update(os.fsencode(description))
    return digest.hexdigest()[:24]


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))

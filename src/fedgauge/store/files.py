"""Writing that is all or nothing, names that are safe, and the version that every format has."""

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

from fedgauge.errors import InputError, NewerFormatError
from fedgauge.records import Json, fingerprint, to_json

FORMAT = 3


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `path` only once it is complete."""
    partial = None
    try:
        partial = _beside(path)
        yield partial
        os.replace(partial, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from None
    finally:
        if partial is not None and partial.exists():
            partial.unlink()


@contextmanager
def atomic_folder(path: Path, keep: Callable[[str], bool] = lambda name: False) -> Iterator[Path]:
    """The same for a folder. The old one is removed only after the new one is in place.

    What the old one holds under another name is carried over, if `keep` says so.
    """
    partial, old = _beside(path), _beside(path)
    partial.mkdir()
    try:
        yield partial
        if path.exists():
            for entry in path.iterdir():
                if keep(entry.name) and not (partial / entry.name).exists():
                    copy = shutil.copytree if entry.is_dir() else shutil.copy2
                    copy(entry, partial / entry.name)
            path.rename(old)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(old, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, document: Json, indent: int | None = 1) -> None:
    write_bytes(path, to_json({"format": FORMAT, **document}, indent).encode() + b"\n")


def read_json(path: Path) -> Json:
    """Read a document that `write_json` wrote, and that is alike in every format."""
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
    return InputError(f"{path}: missing, damaged or cut short ({why}). Copy or make it again.")


def safe_name(text: str) -> str:
    """A file name for any text. Different texts differ in it even where case is ignored."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:40]
    return f"{readable or 'site'}-{fingerprint(text)[:8]}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint_path(path: Path) -> str:
    """Hash a file's bytes; for a folder, which may be huge, each file's name, size and time."""
    if path.is_file():
        return checksum(path)[:24]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(path, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(folder, name) for name in sorted(files) if not name.startswith(".")):
            found = file.stat() if file.exists() else file.lstat()
            digest.update(
                os.fsencode(f"{file.relative_to(path)} {found.st_size} {found.st_mtime_ns}")
            )
    return digest.hexdigest()[:24]

"""One process at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedgauge.errors import InputError

PRIVATE = 0o700  # a new folder that only its owner can read


@contextmanager
def locked(folder: Path, setting: str = '"out"', mode: int = 0o777) -> Iterator[None]:
    """The operating system holds the lock, so it lapses when its process ends, however it does."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another fedgauge is running from this folder. Wait for it to end, or name "
            f"another with {setting}."
        ) from None
    except OSError as error:
        remedy = f"Name another folder with {setting}."
        raise InputError(f"{folder}: cannot be written ({error.strerror}). {remedy}") from None
    try:
        yield
    finally:
        lock.release()

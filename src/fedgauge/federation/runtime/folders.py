"""The working folder of a site or a SuperLink, which one process has to itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedgauge.errors import InputError


@contextmanager
def claimed(folder: Path, flag: str) -> Iterator[None]:
    """A new folder is readable by its owner alone. The lock ends with the process."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another fedgauge is running from this folder. Stop it, or name another "
            f"with {flag}."
        ) from None
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). Name another folder with {flag}."
        ) from None
    try:
        yield
    finally:
        lock.release()

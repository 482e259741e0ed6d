"""One run at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedgauge.errors import InputError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so it lapses when its process ends, however it does."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another run is writing here. "
            'Wait for it to end, or give this one its own "out".'
        ) from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error}).") from None
    try:
        yield
    finally:
        lock.release()

"""A lock that lets one process at a time work in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedgauge.errors import InputError

PRIVATE = 0o700  # the mode of a folder that only its owner can read


@contextmanager
def locked(folder: Path, setting: str = '"out"', mode: int = 0o777) -> Iterator[None]:
    """Create `folder` if needed, and lock it. Raise `InputError` if another process has the lock.

    The operating system holds the lock, so it is released even if the process is killed.

    Parameters
    ----------
    folder : Path
    setting : str
        The parameter or option that chooses the folder, for the error message.
    mode : int
        The permissions of a new folder.
    """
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

"""The errors that users see, and phrases for their messages."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real

# The operating system's codes for a full disk, a quota, a limit on file size, a read-only disk
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message says what to change.

    Examples
    --------
    >>> try:
    ...     fedgauge.assess("release", "nothing.csv")
    ... except fedgauge.InputError as error:
    ...     print(error)
    nothing.csv: no such file. Check the path.
    """


class PrivateInputError(InputError):
    """An `InputError` whose message quotes a patient's data, and so must stay at the site.

    `public` is the text that the site sends to the coordinator instead.
    """

    def __init__(self, message: str, public: str = "its data could not be read") -> None:
        super().__init__(message)
        self.public = public


class NewerFormatError(InputError):
    """A later fedgauge wrote this file. Unlike a damaged one, it must never be replaced."""


class WriteError(InputError):
    """A file or folder cannot be written, as on a full or read-only disk."""

    reason = ""

    @classmethod
    def of(cls, target: object, cause: BaseException) -> "WriteError":
        """Return the error for `target`, a path or a description, with the reason from `cause`."""
        if isinstance(cause, WriteError):
            reason = cause.reason
        else:
            reason = getattr(cause, "strerror", None) or str(cause)
        error = cls(
            f"{target}: cannot be written ({reason}). Check the path, the free space and the "
            "permissions, or write somewhere else."
        )
        error.reason = reason
        return error


class SiteError(InputError):
    """A site failed, fell silent or sent a reply that cannot be used."""


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yield `error`, then the error that it was raised from, and so on."""
    cause: BaseException | None = error
    while cause is not None:
        yield cause
        cause = cause.__cause__


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Turn a missing library into an `InputError` that says how to get the full install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs the package "{error.name}", which is not installed. fedgauge-assess is '
            'for tables alone: for the rest, run "pip uninstall fedgauge-assess", and then '
            '"pip install git+URL" with the address of fedgauge\'s repository.'
        ) from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "x"?' for the nearest known name, or nothing if none is near."""
    by_lower = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.6)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Return the first `most` names, quoted and separated by commas, and a count of the rest."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_fraction(name: str, value: object) -> None:
    """Refuse a `value` that is neither None nor a number strictly between 0 and 1."""
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"The {name} is {value!r}. Give a fraction between 0 and 1, like 0.15.")

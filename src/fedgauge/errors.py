"""The errors that users see, and phrases for their messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
    """An `InputError` whose message quotes a patient's data, and so must stay at the site."""

    def __init__(self, message: str, public: str = "its data could not be read") -> None:
        super().__init__(message)
        self.public = public


class NewerFormatError(InputError):
    """A later fedgauge wrote this file. Unlike a damaged one, it must never be replaced."""


class SiteError(InputError):
    """A site failed, fell silent or sent a reply that cannot be used."""


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Say what to install, where the small install lacks a library."""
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
    """Quote names for a message, and count those that do not fit."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest

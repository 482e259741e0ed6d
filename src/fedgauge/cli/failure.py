"""Ending a command that cannot go on: one message, exit status 2, and no traceback."""

import errno
import io
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import click

from fedgauge.errors import DISK_ERRORS, InputError, WriteError, causes
from fedgauge.inputs.connection_strings import without_passwords

_SQLITE_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_CANTOPEN")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one message on bad input, a full disk or too little memory. Bugs propagate."""
    try:
        yield
    except Exception as error:
        message = _message_for(error)
        if message is None:
            raise
        message = without_passwords(message, sys.argv[1:])
        printable = "".join(c if c.isprintable() or c == "\n" else "?" for c in message)
        with suppress(OSError):  # standard error may be on the full disk too
            print(f"Error: {printable}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def discreet_usage_errors(arguments: Sequence[str]) -> Iterator[None]:
    """Hide any of the `arguments` that may hold a password, since click quotes a misplaced one."""
    try:
        yield
    except click.UsageError as error:
        message = without_passwords(error.format_message(), arguments)
        if message == error.format_message():
            raise
        raise click.UsageError(message, error.ctx) from None


def _message_for(error: BaseException) -> str | None:
    """Kedro and MLflow wrap the errors that they meet, so the causes are searched too."""
    for cause in causes(error):
        if isinstance(cause, InputError):
            return str(cause)
        if isinstance(cause, MemoryError):
            return "the data do not fit in this machine's free memory."
        if isinstance(cause, OSError) and cause.errno in DISK_ERRORS:
            return str(WriteError.of(cause.filename or "an output file", cause))
        if isinstance(cause, PermissionError) and cause.filename:
            return f"{cause.filename}: permission denied. Check its permissions and its folder's."
        if isinstance(cause, sqlite3.OperationalError):
            name = getattr(cause, "sqlite_errorname", "")
            if name.startswith(_SQLITE_DISK_ERRORS):
                return str(WriteError.of("an SQLite file, such as mlflow.db", cause))
    return None


class _StandardOutput(io.FileIO):
    """Raises `WriteError` once, and then discards the rest, so that the failure is told once."""

    _has_failed = False

    def write(self, data: Any, /) -> int:
        if self._has_failed:
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self._has_failed = True
            if error.errno == errno.EPIPE:  # the reader, such as `head`, has had enough
                sys.exit(1)
            raise WriteError.of("standard output", error) from None


@contextmanager
def checked_standard_output() -> Iterator[None]:
    """Raise `WriteError` unless all that is printed reaches the file or pipe on standard output.

    With PYTHONUNBUFFERED, Python's own stream silently drops the rest of a partial write. A
    buffered writer tries the rest again, and so meets the error.
    """
    original = sys.__stdout__
    if original is None or sys.stdout is not original or original.isatty():
        yield
        return
    original.flush()
    checked = io.TextIOWrapper(
        io.BufferedWriter(_StandardOutput(original.fileno(), "w", closefd=False)),
        encoding=original.encoding,
        errors=original.errors,
        line_buffering=True,
    )
    with redirect_stdout(checked):
        try:
            yield
        finally:
            checked.flush()

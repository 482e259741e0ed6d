"""Recognising text that could be a database's connection string, so that it is never repeated."""

import re
from collections.abc import Iterable
from os import PathLike
from os.path import exists, isdir
from pathlib import Path
from urllib.parse import unquote

from fedgauge.errors import InputError

_URL = re.compile(r"\s*[A-Za-z][\w+:-]+://")
# Every part of such an address is understood, and none is a login or an option.
_PLAIN_ADDRESS = re.compile(r"[\w+]+:/(?:/[\w.-]*(?::\d+)?(?:/[\w./-]*)?|[\w./-]*)(?![^\s,)])")
# A URL that was made into a Path has lost one of its slashes. A Windows drive has one letter.
_SCHEME = re.compile(r"[A-Za-z][\w+]+:[/\\]|\bjdbc:")
# As ODBC, ADO.NET and libpq write it.
_SETTING = re.compile(r"(?i)(?:\bpass|password|passwd|pwd|secret|token|accountkey)\s*=|\bdsn\s*=")
# As Oracle writes it, scott/tiger@host, or a URL without its scheme, scott:tiger@host.
_LOGIN = re.compile(r"""[\s"']*([\w$#][\w$#.:+-]+?)[/:]\S.*@""")
_SQLITE_FILE = re.compile(r"\s*sqlite[\w+]*:///(?:file:)?([^?]+)")


def is_database_url(data: object) -> bool:
    """Return whether `data` is a URL. A URL must stay a string, and must never be shown."""
    return isinstance(data, str) and _URL.match(data) is not None


def sqlite_file(data: object) -> Path | None:
    """Return the file that an SQLite URL names, or None if `data` is anything else."""
    match = _SQLITE_FILE.match(data) if isinstance(data, str) else None
    return Path(unquote(match[1].strip())) if match else None


def may_hold_password(argument: object) -> bool:
    """Return whether an argument could be a connection string with a login in it.

    The name of a file that exists is none, and nor is a path within a folder that exists.
    """
    if not isinstance(argument, str | PathLike) or exists(text := str(argument)):
        return False
    if _SETTING.search(text) or _SCHEME.search(_PLAIN_ADDRESS.sub("", text)):
        return True
    login = _LOGIN.match(text)
    return login is not None and not isdir(login[1])


def refuse_connection_string(argument: object, name: str) -> None:
    """Raise `InputError` if the argument called `name` may hold a password. It is not repeated."""
    if may_hold_password(argument):
        raise InputError(
            f"{name} looks like a database's URL or connection string. It is not shown here, since "
            "it may hold a password. Give a database only as the data, as "
            "postgresql://USER:PASSWORD@HOST/DATABASE with --query. If it is the path of a new "
            "file, create its folder first."
        )


def without_passwords(message: str, arguments: Iterable[str]) -> str:
    """Return `message`, with each of a command's `arguments` hidden if it may hold a password."""
    for argument in arguments:
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if may_hold_password(value):
            for spelling in (value, repr(value)[1:-1], str(Path(value))):
                message = message.replace(spelling, "***")
    return message

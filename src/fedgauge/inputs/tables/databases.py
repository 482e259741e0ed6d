"""Reading the result of an SQL query, without ever repeating the password in its URL."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import pyarrow as pa
import sqlalchemy
from sqlalchemy.engine import URL

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.frames import cell_text, grid_from_arrow
from fedgauge.inputs.tables.grid import Grid

# Rows are fetched in batches, so that few Python objects exist at once and a limit acts early.
_BATCH_ROWS = 20_000
SECRET_NAME = re.compile("pass|pwd|secret|token|key|credential", re.IGNORECASE)
_ODBC_SETTING = re.compile(r"([^=;]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))")
# SQLite's names for a lock, and the SQLSTATEs of a deadlock, a lack of resources and a lock.
_BUSY_CODES = ("SQLITE_BUSY", "SQLITE_LOCKED", "40", "53", "55P03")
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.large_string()}


def read_query(written_url: str, query: str) -> tuple[Grid, str]:
    """Run a query, and commit nothing.

    Parameters
    ----------
    written_url : str
        An SQLAlchemy URL, which may hold a password.
    query : str
        SQL that returns rows. It reaches the database unchanged.

    Returns
    -------
    grid : Grid
        The rows.
    source : str
        A name for messages and reports: the URL without its user, password and options.
    """
    url = _parse_url(written_url)
    source = f"{url.get_backend_name()}://{url.host or ''}/{url.database or ''}"
    _require_sqlite_file(url, source)
    try:
        return grid_from_arrow(_fetch(url, query, source), source), source
    except InputError:
        raise
    except MemoryError:
        failure: InputError = limits.out_of_memory(source)
    except Exception as error:  # Each driver has its own errors, and any may quote the password.
        failure = _explain(error, url, source)
    # Raising outside the handler keeps the driver's error out of the chain of exceptions.
    raise failure


def secrets_in_url(written_url: str) -> list[str]:
    """List each password or token in a URL. Raise `InputError` if the URL is ambiguous."""
    return _secrets(_parse_url(written_url))


def _parse_url(written: str) -> URL:
    """Refuse a URL in which part of a password could be taken for the host or the database."""
    address = written.partition("://")[2]
    login = "" if address.startswith("/") else address.rpartition("@")[0]
    if "@" not in login and "?" not in login:
        try:
            return sqlalchemy.make_url(written)
        except (sqlalchemy.exc.ArgumentError, ValueError):
            pass
    raise InputError(
        "The database's URL cannot be read. It is not shown here, since it may hold a password. "
        "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE. Within a name, a password or "
        "an option, write @ as %40 and ? as %3F."
    )


def _require_sqlite_file(url: URL, source: str) -> None:
    """SQLite would create a missing file."""
    names_a_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if names_a_file and not Path(url.database or "").is_file():
        raise InputError(
            f"{source}: no such file. Write sqlite:///FILE, with a fourth slash for an absolute "
            "path."
        )


def _fetch(url: URL, query: str, source: str) -> pa.Table:
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:  # Leaving this block rolls the transaction back.
        if url.get_backend_name() == "sqlite":  # Its driver commits DROP and ALTER by itself.
            connection.exec_driver_sql("PRAGMA query_only = ON")
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(query, execution_options=options) as result:
            if not result.returns_rows:
                raise InputError(f"{source}: the query returns no table. Give --query a SELECT.")
            names = list(result.keys())
            chunks: list[list[pa.Array]] = [[] for _ in names]
            row_count = 0
            byte_count = 0
            for rows in result.partitions(_BATCH_ROWS):
                row_count += len(rows)
                limits.check_table_size(row_count, len(names), source)
                for column, values in zip(chunks, zip(*rows, strict=True), strict=True):
                    column.append(_to_arrow(values))
                    byte_count += column[-1].nbytes
                limits.BYTES.check(byte_count, source)
    return pa.table([_join(column) for column in chunks], names=names)


def _to_arrow(values: Sequence[Any]) -> pa.Array:
    """Keep numbers and Booleans. Anything else becomes the text that an export would hold."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if len(kinds) == 1 and (kind := kinds.pop()) in _ARROW_TYPES:
        try:
            return pa.array(values, _ARROW_TYPES[kind])
        except OverflowError:  # An integer of over 64 bits keeps its digits as text.
            pass
    texts = [None if value is None else cell_text(value) for value in values]
    return pa.array(texts, pa.large_string())


def _join(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Make one column of its batches. It is text if their types differ, as SQLite allows."""
    types = {chunk.type for chunk in chunks} - {pa.null()}
    common = types.pop() if len(types) == 1 else pa.large_string()
    return pa.chunked_array([chunk.cast(common) for chunk in chunks], common)


def _explain(error: Exception, url: URL, source: str) -> InputError:
    """Turn an error of SQLAlchemy or of a driver into one for users."""
    if isinstance(error, sqlalchemy.exc.NoSuchModuleError):
        return InputError(
            f'{source}: SQLAlchemy knows no database called "{url.drivername}". Begin the URL with '
            "postgresql, mssql, oracle, mysql or sqlite, or install the database's own dialect."
        )
    if isinstance(error, ModuleNotFoundError):
        return InputError(
            f'{source}: its driver, "{error.name}", is not installed. Install it with pip, or '
            "name another in the URL, as in postgresql+psycopg://."
        )
    reason = str(getattr(error, "orig", None) or error)
    for secret in _secrets(url):
        reason = reason.replace(secret, "***")
    reason = reason.strip().partition("\n")[0]
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if str(code).startswith(_BUSY_CODES):
        return PrivateInputError(
            f"{source}: the database is busy ({reason}). Try again when other programs have "
            "finished with it."
        )
    if getattr(error, "statement", None):
        return PrivateInputError(f"{source}: the query failed ({reason}). Correct --query.")
    return PrivateInputError(f"{source}: cannot be read ({reason}). Check the URL and the login.")


def _secrets(url: URL) -> list[str]:
    """List each password or token in a URL, plain and percent-encoded, the longest first."""
    found = {url.password or ""}
    for name, values in url.normalized_query.items():
        for value in values:
            settings = [(name, value, ""), *_ODBC_SETTING.findall(value)]
            for key, braced, plain in settings:
                if SECRET_NAME.search(key):
                    found |= {braced, plain}
    spellings = found | {quote(text, safe="") for text in found} | set(map(quote_plus, found))
    return sorted(spellings - {""}, key=len, reverse=True)

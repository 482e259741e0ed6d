"""Reading the result of an SQL query, without ever repeating the password in its URL."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

import pandas as pd
import sqlalchemy
from sqlalchemy.engine import URL

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.column_types import from_values
from fedgauge.inputs.tables.frames import grid_from_columns
from fedgauge.inputs.tables.grid import Grid

R = TypeVar("R")

# Rows are fetched in batches, so that few Python objects exist at once and a limit acts early.
_BATCH_ROWS = 20_000
_BATCH_CELLS = 2_000_000
SECRET_NAME = re.compile("pass|pwd|secret|token|key|credential", re.IGNORECASE)
_ODBC_SETTING = re.compile(r"([^=;]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))")
# SQLite's names for a lock, and the SQLSTATEs of a deadlock, a lack of resources and a lock.
_BUSY_CODES = ("SQLITE_BUSY", "SQLITE_LOCKED", "40", "53", "55P03")
# A name, with any instance of SQL Server and its port; or an IPv6 address.
_HOST = re.compile(r"[\w.%-]*(\\[\w$-]+)?(,\d+)?|[\da-fA-F:.]+")
_DATABASE = re.compile(r"[\w $#%./\\()+-]*")
_POSTGRESQL_TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")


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
        return _fetch(url, query, source), source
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


def interruptibly(work: Callable[[], R]) -> R:
    """Return what `work` returns, but stop waiting for it on Ctrl-C.

    Python acts on a signal only between its own instructions, and a driver runs none while the
    database works. So another thread does the work, and does not keep the process alive.
    """
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)  # On Windows, an endless wait cannot be interrupted either.
    return outcome.result()


def _parse_url(written: str) -> URL:
    """Refuse a URL in which part of a password could be taken for the host or the database."""
    address = written.partition("://")[2]
    login = "" if address.startswith("/") else address.rpartition("@")[0]
    with suppress(sqlalchemy.exc.ArgumentError, ValueError):
        url = sqlalchemy.make_url(written)
        database = url.database or ""
        names_a_file = not url.host and (
            Path(database).is_file() or not re.search("[=@]", database)
        )
        is_understood = _HOST.fullmatch(url.host or "") and (
            names_a_file or _DATABASE.fullmatch(database)
        )
        if is_understood and not re.search("[@?]|^[^:]*[/;=]", login):
            return url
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


def _fetch(url: URL, query: str, source: str) -> Grid:
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    drivers: list[Any] = []

    def work() -> Grid:
        with engine.connect() as connection:  # Leaving this block rolls the transaction back.
            drivers.append(connection.connection.driver_connection)
            if url.get_backend_name() == "sqlite":
                _prepare_sqlite(drivers[0])
            elif engine.driver == "psycopg":
                _prepare_psycopg(drivers[0])
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(query, execution_options=options) as result:
                return _grid_of(result, source)

    try:
        return interruptibly(work)
    except KeyboardInterrupt:
        for driver in drivers:  # A server would otherwise go on with the query.
            with suppress(Exception):
                (driver.interrupt if hasattr(driver, "interrupt") else driver.cancel)()
        raise


def _prepare_sqlite(driver: Any) -> None:
    driver.execute("PRAGMA query_only = ON")  # The driver commits DROP and ALTER by itself.
    # Text that is not UTF-8 then gives its column a fault, and does not stop the query.
    driver.text_factory = lambda raw: raw.decode(errors="surrogateescape")


def _prepare_psycopg(driver: Any) -> None:
    """A time that Python cannot hold, such as 'infinity', arrives as text and stops nothing."""
    import psycopg

    def lenient(strict_loader: type) -> type:
        class Loader(psycopg.adapt.Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self.strict = strict_loader(oid, context)

            def load(self, data: Any) -> object:
                try:
                    return self.strict.load(data)
                except psycopg.DataError:
                    return bytes(data).decode()

        return Loader

    adapters = driver.adapters
    for name in _POSTGRESQL_TIMES:
        strict_loader = adapters.get_loader(adapters.types[name].oid, psycopg.pq.Format.TEXT)
        adapters.register_loader(name, lenient(strict_loader))


def _grid_of(result: sqlalchemy.CursorResult[Any], source: str) -> Grid:
    if not result.returns_rows:
        raise InputError(f"{source}: the query returns no table. Give --query a SELECT.")
    names = list(result.keys())
    batches: list[list[pd.Series]] = [[] for _ in names]
    row_count = 0
    byte_count = 0
    for rows in result.partitions(min(_BATCH_ROWS, 1 + _BATCH_CELLS // len(names))):
        row_count += len(rows)
        limits.check_table_size(row_count, len(names), source)
        for column, values in zip(batches, zip(*rows, strict=True), strict=True):
            column.append(from_values(values))
            byte_count += column[-1].memory_usage(index=False, deep=True)
        limits.BYTES.check(byte_count, source)
    return grid_from_columns(names, map(_joined, batches), pd.RangeIndex(1, row_count + 1))


def _joined(batches: list[pd.Series]) -> pd.Series:
    """Make one column of its batches. If their types differ, its values decide its type anew."""
    if len({batch.dtype for batch in batches}) != 1:
        batches = [batch.astype(object) for batch in batches] or [pd.Series(dtype=object)]
    return pd.concat(batches, ignore_index=True)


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
    options = [value for values in url.normalized_query.values() for value in values]
    for secret in (*_secrets(url), *(value for value in options if len(value) > 3)):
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

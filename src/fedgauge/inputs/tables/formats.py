"""Choosing a file's reader by its suffix."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.connection_strings import refuse_connection_string
from fedgauge.inputs.tables import statistical, workbooks
from fedgauge.inputs.tables.delimited import OPENERS, read_delimited
from fedgauge.inputs.tables.frames import read_parquet
from fedgauge.inputs.tables.grid import Grid

SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    *OPENERS,
    *workbooks.SUFFIXES,
    *statistical.SUFFIXES,
}
# Files that may well hold a table, but in a format that is not read.
UNREAD = {".zip", ".7z", ".rds", ".rdata", ".rda", ".feather", ".mdb", ".accdb", ".dbf", ".numbers"}
_SQLITE_SUFFIXES = {".db", ".sqlite", ".sqlite3"}
_READ_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    ValueError,
    OverflowError,
    csv.Error,
    pa.ArrowException,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


def read_grid(
    path: Path,
    names: Collection[str],
    encoding: str | None,
    sheet: str | None,
    numeric: Collection[str] = (),
) -> Grid:
    """Read a file of any supported format. Any failure is an `InputError` that names the file.

    `names` are the expected columns, which help to find the header and the sheet. Those in
    `numeric` are wanted only as numbers.
    """
    suffix = path.suffix.lower()
    _check_path(path)
    if sheet is not None and suffix not in workbooks.SUFFIXES:
        raise InputError(f'{path}: is no workbook, so it has no sheet "{sheet}". Name no sheet.')
    if encoding:
        _check_encoding(encoding)
    try:
        if suffix in workbooks.SUFFIXES:
            return workbooks.read_workbook(path, names, sheet)
        if suffix in statistical.SUFFIXES:
            return statistical.read_statistical(path, encoding)
        if suffix == ".parquet":
            return read_parquet(path)
        return read_delimited(path, names, encoding, numeric)
    except InputError:
        raise
    except MemoryError:
        raise limits.out_of_memory(path) from None
    except _READ_ERRORS as error:
        remedy = f'Check that its encoding is "{encoding}"' if encoding else "Export it again"
        raise PrivateInputError(f"{path}: cannot be read ({error}). {remedy}.") from None


def _check_path(path: Path) -> None:
    suffix = path.suffix.lower()
    refuse_connection_string(path, "The name of a table's file")
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a table is needed. Check the path.")
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if suffix in UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Export or unpack the table as CSV.")
    if suffix in _SQLITE_SUFFIXES:
        raise InputError(
            f"{path}: is a database, which may hold several tables. Export one as CSV, or give "
            f"the URL sqlite:///{path} and a query."
        )


def _check_encoding(encoding: str) -> None:
    try:
        b"\0".decode(encoding, "ignore")
    except LookupError:
        raise InputError(
            f'The encoding "{encoding}" is unknown. Give one such as cp1250.'
        ) from None

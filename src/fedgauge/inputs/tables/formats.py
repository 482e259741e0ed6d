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
UNREAD = {".zip", ".7z", ".rds", ".rdata", ".rda", ".feather", ".mdb", ".accdb", ".dbf", ".numbers"}
_DAMAGE = (OSError, EOFError, KeyError, ValueError, csv.Error, pa.ArrowException)
_PACKING = (zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_grid(path: Path, names: Collection[str], encoding: str | None, sheet: str | None) -> Grid:
    suffix = path.suffix.lower()
    if not path.is_file():
        problem = "is a folder, but a table is needed" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {problem}. Check the path.")
    if suffix in UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Export or unpack the table as CSV.")
    if sheet is not None and suffix not in workbooks.SUFFIXES:
        raise InputError(f'{path}: is no workbook, so it has no sheet "{sheet}". Name no sheet.')
    try:
        b"\0".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise InputError(
            f'The encoding "{encoding}" is unknown. Give one such as cp1250.'
        ) from None
    try:
        if suffix in workbooks.SUFFIXES:
            return workbooks.read_workbook(path, names, sheet)
        if suffix in statistical.SUFFIXES:
            return statistical.read_statistical(path, encoding)
        return read_parquet(path) if suffix == ".parquet" else read_delimited(path, names, encoding)
    except InputError:
        raise
    except MemoryError:
        raise limits.out_of_memory(path) from None
    except (*_DAMAGE, *_PACKING) as error:
        remedy = f'Check that its encoding is "{encoding}"' if encoding else "Export it again"
        raise PrivateInputError(f"{path}: cannot be read ({error}). {remedy}.") from None

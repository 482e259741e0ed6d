"""Reading delimited text as people and spreadsheets save it."""

import bz2
import codecs
import contextlib
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs.tables.cells import name_key

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DELIMITERS = ",;\t|"
_SNIFFED_BYTES, _SNIFFED_ROWS = 1 << 18, 60


def read_delimited(path: Path, expected: Collection[str]) -> tuple[list[str], pd.DataFrame, int]:
    """The header, the cells below it as text, and the line of the first row of cells."""
    try:
        with _open(path) as file:
            head = file.read(_SNIFFED_BYTES)
        encoding = _encoding(head, path)
        try:
            return _read(path, head, encoding, expected)
        except pa.ArrowInvalid:
            if encoding != "utf-8":
                raise
            return _read(path, head, "cp1252", expected)  # its first accent may lie past the head
    except (
        OSError,
        EOFError,
        UnicodeError,
        csv.Error,
        zlib.error,
        lzma.LZMAError,
        pa.ArrowException,
    ) as error:
        raise PrivateInputError(f"{path}: cannot be read ({error}). Export it again.") from None


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's place below any titles, and how many of the expected names it holds."""
    wanted = {name_key(name) for name in expected}
    matches = [0]
    for place, row in enumerate(rows if wanted else []):
        matches[place:] = [len(wanted & {name_key(cell) for cell in row})]
        if 2 * matches[place] > len(wanted):
            break
    if max(matches) > 0:
        return matches.index(max(matches)), max(matches)
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    return next(i for i, count in enumerate(filled) if 2 * count >= max(filled)), 0


def _open(path: Path) -> IO[bytes]:
    file: IO[bytes] = _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    return file


def _encoding(head: bytes, path: Path) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head[1:40:2].count(0) > 15:
        return "utf-16-le"
    if b"\0" in head or head.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: not a table. Give a CSV, Parquet or .xlsx file.")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _layout(text: str, expected: Collection[str]) -> tuple[str, list[str], int]:
    """The delimiter, the header, and the number of lines up to the header's end."""
    best = None
    for delimiter in [mark for mark in _DELIMITERS if mark in text] or ",":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows, ends = [], []
        try:
            for row, _ in zip(reader, range(_SNIFFED_ROWS), strict=False):
                rows.append([] if re.fullmatch("sep=.?", "".join(row)) else row)
                ends.append(reader.line_num)
        except csv.Error:
            if not rows:
                continue
        place, matches = find_header(rows, expected)
        usual = Counter(len(row) for row in rows[place:] if row).most_common(1)
        steady = bool(usual) and usual[0][0] == len(rows[place]) > 1
        merit = (matches, steady, len(rows[place]))
        if best is None or merit > best[0]:
            best = (merit, delimiter, rows[place], ends[place])
    if best is None:
        raise csv.Error("no header")
    return best[1:]


def _read(
    path: Path, head: bytes, encoding: str, expected: Collection[str]
) -> tuple[list[str], pd.DataFrame, int]:
    text = head.decode(encoding, errors="replace").removeprefix("\ufeff")
    if not text.strip():
        raise InputError(
            f"{path}: the file is empty. It needs a header and a row for each patient."
        )
    delimiter, header, skipped = _layout(text, expected)
    names = [str(index) for index in range(len(header))]
    below = io.StringIO(text, newline="").readlines()[skipped:]
    if len(head) < _SNIFFED_BYTES and not "".join(below).strip():
        return header, pd.DataFrame(columns=names, dtype="str"), skipped + 1
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f" \t\x1a{delimiter}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    def parse(careful: bool) -> pa.Table:
        """Threads are quicker, but cannot say which line is at fault."""
        with _open(path) as file:
            return arrow_csv.read_csv(
                file if careful else str(path),
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=skipped,
                    encoding=encoding,
                    use_threads=not careful,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged_row if careful else None,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )

    if encoding == "utf-8" and path.suffix.lower() not in _OPENERS and len(head) == _SNIFFED_BYTES:
        with contextlib.suppress(pa.ArrowInvalid):
            return header, parse(careful=False).to_pandas(), skipped + 1
    try:
        cells = parse(careful=True)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise PrivateInputError(
            f"{path}: line {ragged[0].number} has {ragged[0].actual_columns} cells, but the header "
            f'has {len(header)} ("{ragged[0].text[:40]}"). Remove notes and totals, quote cells '
            f"that contain {delimiter!r}, and check that the file was not cut short."
        ) from None
    return header, cells.to_pandas(), skipped + 1

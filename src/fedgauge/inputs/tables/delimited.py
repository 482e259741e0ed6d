"""Reading delimited text as people, spreadsheets and SQL clients save it."""

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import holds
from fedgauge.inputs.tables.grid import HEADER_ROWS, Grid, find_header, titles_account
from fedgauge.inputs.tables.non_data_rows import FILLER
from fedgauge.messages import Message

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MARKS = ",;\t|"
_RECORD = re.compile(r'(?:"[^"]{0,200}"|[^\r\n])*+(?:\r\n?|\n|\Z)')
_HEAD = 1 << 21  # bytes


def read_delimited(path: Path, expected: Collection[str], stated: str | None) -> Grid:
    """Every cell is text. `stated` is the encoding, if the user gave one."""
    raw, lines = _unpacked(path)
    encoding = stated or _encoding(raw, path)
    head = raw[:_HEAD].decode(encoding, errors="replace").removeprefix("\ufeff")
    if "\0" in head.partition("\n")[0]:
        raise InputError(f"{path}: not a table of text. Export it as CSV, or state --encoding.")
    top = list(islice(io.StringIO(re.sub(r"\Asep=.|\x00", "", head), newline=""), HEADER_ROWS))
    if not "".join(top).strip():
        raise InputError(f"{path}: the file is empty. It needs a header, and a row a patient.")
    mark = _delimiter("".join(top), expected)
    reader = csv.reader(top, delimiter=mark, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    place = find_header(rows, expected)[0]
    header, below = rows[place], [row for row in rows[place + 1 : -1] or rows[-1:] if row[1:]]
    if below and all(len(row) == len(header) + 1 for row in below):  # a column without a name
        if not any(row[-1] for row in below):
            header = [*header, ""]
        elif len({r[0] for r in below}) == len(below) and (
            mark != "," or top[ends[place]][0] == '"'
        ):
            header = ["", *header]  # R's row names
    limits.check_table_size(lines, len(header), path)
    cells = pd.DataFrame(columns=range(len(header)))
    if ends[place] < len(top):
        cells = _parse(raw, encoding, mark, len(header), ends[place], path)
    account, assumed = titles_account(rows[:place]), ""
    if encoding == "cp1252" and not stated:
        assumed = "Windows-1252"
        text = f"The encoding was guessed to be {assumed}. If names look wrong, state --encoding."
        account += (Message("encoding", text, count=0, unit="values"),)
    return Grid(header, cells, "line", account, assumed)


def _unpacked(path: Path) -> tuple[bytes, int]:
    """The bytes and the number of lines, which are counted before any memory is taken."""
    opener, size, lines = OPENERS.get(path.suffix.lower(), open), 0, 0
    limits.BYTES.check(path.stat().st_size, path)
    with opener(path, "rb") as file:
        while block := file.read(1 << 20):
            size += len(block)
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.ROWS.check(lines - 1, path)
            limits.PACKED_TEXT.check(0 if opener is open else size, path)
        file.seek(0)
        return file.read(size), lines - 1


def _encoding(raw: bytes, path: Path) -> str:
    # A sample of one byte turns off the scoring of languages, which misjudges short files: the
    # first encoding that decodes the whole file is taken. Only UTF-16 has zero bytes.
    allowed = ["utf_16", "utf_16_le"] if b"\0" in raw[:4] else ["utf_16", "utf_8", "cp1252"]
    found = charset_normalizer.from_bytes(raw, 1, 1, 9, allowed, preemptive_behaviour=False).best()
    if found is None:
        raise InputError(
            f"{path}: not a table of text in UTF-8, UTF-16 or Windows-1252. Export it as CSV, or "
            "state its encoding, as in --encoding cp1250."
        )
    return found.encoding


def _delimiter(text: str, expected: Collection[str]) -> str:
    """The dialect is sought from the header down, among the marks between the header's names."""
    lines, pieces = _RECORD.findall(text), re.compile(f'["{_MARKS}]+').split
    names = [piece for name in expected for piece in pieces(name) if piece]
    start = find_header([pieces(line) for line in lines], names)[0]
    known = "|".join(map(re.escape, sorted(expected, key=len, reverse=True)))
    between = re.sub(f'(?i)"[^"]*"|{known or "x"}', "x", lines[start]).strip(" \r\n")
    marks = [mark for mark in _MARKS if mark in between] or [" " if " " in between else ","]
    dialect = clevercsv.Sniffer().sniff("".join(lines[start : start + 20])[:8192], marks)
    return (dialect and dialect.delimiter) or marks[0]


def _parse(raw: bytes, encoding: str, mark: str, width: int, skip: int, path: Path) -> pd.DataFrame:
    names, odd = [str(index) for index in range(width)], []

    def on_ragged_row(row: Any) -> str:
        odd.append(row)
        return "skip" if FILLER.fullmatch(row.text.strip(mark)) else "error"

    def parse(careful: bool) -> pd.DataFrame:
        """Threads are quicker, but cannot say which line is at fault."""
        block = min(3 * len(raw), 2**31 - 1) if careful else 1 << 23
        return arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding=encoding,
                use_threads=not careful,
                block_size=block,
            ),
            arrow_csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row if careful else None,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).to_pandas()

    cells = None
    if encoding == "utf_8" and len(raw) > _HEAD:
        with contextlib.suppress(pa.ArrowInvalid):
            cells = parse(careful=False)
    try:
        cells = parse(careful=True) if cells is None else cells
    except pa.ArrowInvalid:
        if not odd or FILLER.fullmatch((row := odd[-1]).text.strip(mark)):
            raise
        if row.text.count('"') % 2 or _holds_rows(row.text, mark, width):
            raise _open_quote(path, row.number, row.text) from None
        raise PrivateInputError(
            f"{path}: line {row.number} has {row.actual_columns} cells, but the header has {width} "
            f'("{row.text[:40]}"). Remove notes and totals, quote cells that contain {mark!r}, and '
            "check that the file was not cut short."
        ) from None
    lines = pd.RangeIndex(skip + 1, skip + 1 + len(cells) + len(odd))
    cells = cells.set_axis(lines.drop([row.number for row in odd]) if odd else lines)
    if odd:  # they go back in, to be left out and counted with the others of their kind
        cells = cells.reindex(lines)
        cells.loc[[row.number for row in odd], "0"] = [row.text.strip(mark) for row in odd]
    for _, column in cells.items() if raw.rfind(b'"') > raw.find(b"\n") else ():
        if holds(column, b"\n", b"\r"):
            for line, cell in column[column.str.contains("[\r\n]")].items():
                if _holds_rows(cell, mark, width):
                    raise _open_quote(path, line, cell)
    return cells.set_axis(range(width), axis="columns")


def _holds_rows(cell: str, mark: str, width: int) -> bool:
    """A note may have several lines, but not with a row's worth of delimiters in each."""
    lines = [line for line in cell.splitlines()[1:] if line.strip()]
    marks = cell.count(mark) - (cell.count(f"{mark} ") if len(lines) < 10 else 0)
    return len(lines) > (width == 1) and marks >= (width - 1) * max(len(lines) / 2, 1)


def _open_quote(path: Path, line: object, text: str) -> PrivateInputError:
    return PrivateInputError(
        f'{path}: line {line} opens a quote and does not close it ("{text.splitlines()[0][:40]}"), '
        "so the rows after it would be lost. Close or remove the quote."
    )

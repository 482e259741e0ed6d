"""Reading delimited text as people, spreadsheets and SQL clients save it."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.delimited_rows import Content, Layout, parse_rows
from fedgauge.inputs.tables.grid import HEADER_ROWS, Grid, find_header, titles_account

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DELIMITERS = ",;\t|"
# One record: a line, together with any line breaks inside a short quoted cell.
_RECORD = re.compile(r'(?:"[^"]{0,200}"|[^\r\n])*+(?:\r\n?|\n|\Z)')
_BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 21  # The header and the delimiter are sought in this much of the file.
_ENCODING_REMEDY = (
    'Save it as "CSV UTF-8", or state --encoding (in a study, "encoding"): cp1252 for Excel\'s CSV '
    'in Western Europe and the Americas, or utf-16 for its "Unicode Text".'
)
_LONGEST_CELL = 2**27  # characters; Python's own limit is less than a long clinical note has


class EncodingError(InputError):
    """A text file is not in the encoding that was stated, or by default in UTF-8."""


def read_delimited(
    path: Path, expected: Collection[str], encoding: str | None, numeric: Collection[str] = ()
) -> Grid:
    """Read a text file, which may be compressed.

    The `expected` column names help to find the header and the delimiter. Every cell is text,
    but the columns named in `numeric` may be numbers already.
    """
    content = _content(path, encoding or "UTF-8")
    with content.open() as file:
        top_lines = _top_lines(file.read(_HEAD_BYTES), path)
    delimiter = _detect_delimiter("".join(top_lines), expected)

    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(top_lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    end_lines = []  # A row with a quoted line break takes several lines.
    for row in reader:
        rows.append(row)
        end_lines.append(reader.line_num)
    position = find_header(rows, expected)[0]
    header_lines = end_lines[position]
    data_lines = top_lines[header_lines:]
    # The last of the top rows may be cut short, so it counts only if there is no other.
    sample = rows[position + 1 : -1] or rows[-1:]
    may_have_row_names = delimiter != "," or "".join(data_lines[:1]).startswith('"')
    header = _with_unnamed_column(rows[position], sample, may_have_row_names)
    limits.check_table_size(content.line_count - 1, len(header), path)

    if data_lines:
        keys = set(map(name_key, numeric))
        positions = {place for place, name in enumerate(header) if name_key(name) in keys}
        cells = parse_rows(content, Layout(delimiter, len(header), header_lines), path, positions)
    else:
        cells = pd.DataFrame(columns=range(len(header)))
    titles = rows[:position]
    return Grid(header, cells, "line", titles_account(titles), titles=titles)


def _content(path: Path, encoding: str) -> Content:
    """Return the text. A first pass checks the limits in little memory."""
    opener = OPENERS.get(path.suffix.lower(), open)
    limits.BYTES.check(path.stat().st_size, path)
    size = 0
    line_count = 0
    has_quotes = False
    can_stay = opener is open and codecs.lookup(encoding).name == "utf-8"
    decoder = codecs.getincrementaldecoder("utf-8")()
    with opener(path, "rb") as file:
        while block := file.read(_BLOCK_BYTES):
            below_header = block[block.find(b"\n") + 1 :] if size == 0 else block
            has_quotes = has_quotes or b'"' in below_header
            size += len(block)
            line_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.ROWS.check(line_count - 1, path)
            if opener is not open:
                limits.PACKED_TEXT.check(size, path)
            can_stay = can_stay and _decodes(decoder, block)
        if can_stay and _decodes(decoder, b""):
            return Content(path, size, line_count, has_quotes)
        file.seek(0)
        raw = _as_utf8(file.read(size), encoding, path)
    return Content(raw, len(raw), line_count, has_quotes)


def _decodes(decoder: codecs.IncrementalDecoder, block: bytes) -> bool:
    """Whether the next block of a file is valid. An empty one is its end."""
    if block.isascii() and not decoder.getstate()[0]:  # No character is left unfinished.
        return True
    try:
        decoder.decode(block, final=not block)
    except UnicodeDecodeError:
        return False
    return True


def _as_utf8(raw: bytes, encoding: str, path: Path) -> bytes:
    try:
        return raw.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise EncodingError(
            f"{path}: line {line} cannot be read as {encoding} text. {_ENCODING_REMEDY}"
        ) from None


def _top_lines(raw: bytes, path: Path) -> list[str]:
    """Decode the lines among which the header is sought. Excel's "sep=;" becomes a blank line."""
    head = raw.decode(errors="replace").removeprefix("\ufeff")
    if "\0" in head.partition("\n")[0]:
        raise InputError(f"{path}: not a table of text. {_ENCODING_REMEDY}")
    head = re.sub(r"\Asep=.|\x00", "", head)
    lines = list(islice(io.StringIO(head, newline=""), HEADER_ROWS))
    if not "".join(lines).strip():
        raise InputError(f"{path}: the file is empty. It needs a header, and a row a patient.")
    return lines


def _detect_delimiter(text: str, expected: Collection[str]) -> str:
    """Choose among the delimiters between the header's names, judging by the rows below it."""
    records = _RECORD.findall(text)
    split = re.compile(f'["{_DELIMITERS}]+').split
    name_parts = [part for name in expected for part in split(name) if part]
    start, n_found = find_header([split(record) for record in records], name_parts)
    if not n_found:  # Spaces may separate the names, and the commas below be decimal commas.
        spaced_start, n_found = find_header([record.split() for record in records], name_parts)
        start = spaced_start if n_found > 1 else start

    # A delimiter inside quotes, or inside an expected name, separates nothing.
    known_names = "|".join(map(re.escape, sorted(expected, key=len, reverse=True)))
    masked = re.sub(f'(?i)"[^"]*"|{known_names or "x"}', "x", records[start]).strip(" \r\n")
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in masked]
    if not candidates:
        return " " if " " in masked else ","
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Importing it takes a quarter of a second, and few files need it.

    sample = "".join(records[start : start + 20])[:8192]
    dialect = clevercsv.Sniffer().sniff(sample, candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _with_unnamed_column(
    header: list[str], sample: list[list[str]], may_have_row_names: bool
) -> list[str]:
    """If every row has one cell too many, add an empty name for a last column or R's row names."""
    rows = [row for row in sample if len(row) > 1]
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return header
    if not any(row[-1] for row in rows):
        return [*header, ""]
    if may_have_row_names and len({row[0] for row in rows}) == len(rows):
        return ["", *header]
    return header

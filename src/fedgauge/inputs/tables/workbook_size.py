"""Checking a workbook's size before it is read.

The reader expands a whole sheet in memory, and aborts the process if that fails. A small file can
expand enormously: it stores a repeated text once, and an empty cell not at all.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fedgauge.inputs import limits
from fedgauge.records import IntArray

_BLOCK_BYTES = 1 << 22

_XLSX_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>')
_SHARED_STRING_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,10})""")
_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SHARED_STRING_MARKUP = len("<si><t></t></si>")

_ODS_CONTENT = "content.xml"
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def check_workbook(path: Path) -> int:
    """Refuse a workbook that is past a limit, and return the number of an .xlsx's error cells.

    The sheets of the binary formats, .xls and .xlsb, are not examined.
    """
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        limits.PACKED_BYTES.check(sum(part.file_size for part in archive.infolist()), path)
        if _ODS_CONTENT in archive.namelist():
            _check_ods(archive, path)
        string_lengths = _shared_string_lengths(archive)
        sheets = filter(_XLSX_SHEET.fullmatch, archive.namelist())
        return sum(_check_xlsx_sheet(archive, name, string_lengths, path) for name in sheets)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Unpack an XML part in blocks, which end between tags wherever possible."""
    rest = b""
    with archive.open(name) as part:
        while block := part.read(_BLOCK_BYTES):
            end = block.rfind(b">") + 1 or len(block)
            yield rest + block[:end]
            rest = block[end:]
    yield rest


def _shared_string_lengths(archive: zipfile.ZipFile) -> IntArray:
    """The approximate number of bytes in each of the texts that cells refer to by number."""
    ends = [np.zeros(1, np.int64)]
    offset = 0
    for name in archive.namelist():
        if name.lower() == "xl/sharedstrings.xml":
            for block in _blocks(archive, name):
                found = (match.end() for match in _SHARED_STRING_END.finditer(block))
                ends.append(offset + np.fromiter(found, np.int64))
                offset += len(block)
    return (np.diff(np.concatenate(ends)) - _SHARED_STRING_MARKUP).clip(0)


def _check_xlsx_sheet(
    archive: zipfile.ZipFile, name: str, string_lengths: IntArray, path: Path
) -> int:
    """Check one sheet's range and text, and count its error cells."""
    rows = columns = text_bytes = error_cells = 0
    for block in _blocks(archive, name):
        filled = _FILLED_CELL.findall(block)
        if filled:
            rows = max(rows, int(filled[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in filled}))
        limits.SHEET_CELLS.check(rows * columns, path)

        strings = np.fromiter(map(int, _SHARED_STRING_CELL.findall(block)), np.int64)
        text_bytes += int(string_lengths[strings[strings < len(string_lengths)]].sum())
        limits.SHEET_TEXT.check(text_bytes, path)
        error_cells += block.count(b' t="e"')
    return error_cells


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))


def _check_ods(archive: zipfile.ZipFile, path: Path) -> None:
    """An .ods stores a run of equal rows or cells once, and all its sheets are read together."""
    earlier_cells = rows_seen = rows = columns = text_bytes = 0
    with archive.open(_ODS_CONTENT) as part:
        for _, element in ElementTree.iterparse(part):
            if element.tag == f"{_ODS_TABLE}table":
                earlier_cells += rows * columns
                rows_seen = rows = columns = 0
            elif element.tag == f"{_ODS_TABLE}table-row":
                repeats = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
                width, row_bytes = _ods_row_size(element)
                rows_seen += repeats
                if width:
                    rows = rows_seen
                    columns = max(columns, width)
                    text_bytes += repeats * row_bytes
                limits.SHEET_CELLS.check(earlier_cells + rows * columns, path)
                limits.SHEET_TEXT.check(text_bytes, path)
                element.clear()


def _ods_row_size(row: ElementTree.Element) -> tuple[int, int]:
    """The column of a row's last filled cell, and the length of all its text."""
    column = width = text_bytes = 0
    for cell in row:
        repeats = int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
        column += repeats
        if cell.get(_ODS_VALUE_TYPE):
            width = column
            text_bytes += repeats * sum(map(len, cell.itertext()))
    return width, text_bytes

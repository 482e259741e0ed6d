"""Numbers written with a decimal comma or with thousands marked."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow as pa

from fedgauge.errors import PrivateInputError
from fedgauge.inputs.tables.cells import MISSING, tidy

_POINT = re.compile(r"[+−-]?((\d*|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?)([eE][+-]?\d+)?")
_COMMA = re.compile(r"[+−-]?((\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d*)?)([eE][+-]?\d+)?")


def with_decimal_points(cells: pd.DataFrame, text: Collection[str], source: str) -> pd.DataFrame:
    """Respell such numbers plainly. "1,234" is read as the rest of the file is, never guessed."""
    columns = [name for name in cells if name not in text and cells[name].dtype == "str"]
    if not any(_has_comma(cells[name]) for name in columns):
        return cells
    spellings = {name: _spellings(cells[name]) for name in columns}
    marks = {name: _decimal_marks(values.values()) for name, values in spellings.items()}
    in_file = set().union(*marks.values())
    respelt = {}
    for name, values in spellings.items():
        mark = marks[name] or in_file
        with_comma = [value for value in values.values() if "," in value]
        if len(mark) != 1 and with_comma:
            raise PrivateInputError(
                f'{source}: in column "{name}", "{with_comma[0]}" could have a decimal comma or a '
                "thousands mark. Export numbers with a decimal point and no thousands marks."
            )
        table = str.maketrans(",", ".", ". '’") if mark == {","} else str.maketrans("", "", ",")
        changes = {
            cell: v.translate(table) for cell, v in values.items() if v.translate(table) != v
        }
        if changes:
            respelt[name] = cells[name].map(changes).fillna(cells[name]).astype("str")
    return cells.assign(**{str(name): column for name, column in respelt.items()})


def _has_comma(column: pd.Series) -> bool:
    chunks = pa.chunked_array(pa.array(column)).chunks
    return any(b"," in chunk.buffers()[2].to_pybytes() for chunk in chunks if chunk.buffers()[2])


def _spellings(column: pd.Series) -> dict[str, str]:
    """The column's cells that are numbers in either style, if most of them are."""
    filled = {cell: tidy(cell) for cell in column.dropna().unique()}
    filled = {cell: value for cell, value in filled.items() if value.casefold() not in MISSING}
    numeric = {c: v for c, v in filled.items() if _POINT.fullmatch(v) or _COMMA.fullmatch(v)}
    return numeric if 2 * len(numeric) > len(filled) else {}


def _decimal_marks(values: Collection[str]) -> set[str]:
    """The decimal marks shown by values that can be read in only one way."""
    styles = {(bool(_POINT.fullmatch(value)), bool(_COMMA.fullmatch(value))) for value in values}
    return {"." if point else "," for point, comma in styles if point != comma}

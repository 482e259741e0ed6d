"""Numbers written with a decimal comma or with thousands marked."""

import re
from collections.abc import Collection

import pandas as pd

from fedgauge.inputs.tables.cells import MISSING, holds, name_key, tidy

_NUMBER = r"([<>≤≥]=? ?)?[+−-]?((\d*|[1-9]\d{0,2}([%s '’]\d{3})+)([%s]\d*)?)([eE][+-]?\d+)?"
_STYLES = {".": re.compile(_NUMBER % (",", ".")), ",": re.compile(_NUMBER % (".", ","))}
_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ". '’")}


def with_points(cells: pd.DataFrame, text: Collection[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Respell such numbers as the rest of the file settles them, and say where it does not."""
    columns = [name for name in cells if name_key(name) not in text and cells[name].dtype == "str"]
    if not any(holds(cells[name], b",") for name in columns):
        return cells, {}
    found = {name: _numerals(cells[name]) for name in columns}
    marks = {name: set().union(*map(_only_mark, found[name].values())) for name in columns}
    in_file, respelt, faults = set().union(*marks.values()), {}, {}
    for name, values in found.items():
        mark = marks[name] or in_file
        if len(mark) == 1:
            plain = {cell: v.translate(_PLAIN[min(mark)]) for cell, v in values.items()}
            if changes := {cell: v for cell, v in plain.items() if v != values[cell]}:
                respelt[name] = cells[name].map(changes).fillna(cells[name]).astype("str")
        elif unclear := [value for value in values.values() if "," in value]:
            faults[name] = (
                f'in column "{name}", "{unclear[0]}" could have a decimal comma or a thousands '
                "mark. Export numbers with a decimal point and no thousands marks."
            )
    return cells.assign(**respelt), faults


def _numerals(column: pd.Series) -> dict[str, str]:
    """The column's cells that are numbers in either style, if most of them are."""
    filled = {c: v for c in column.dropna().unique() if (v := tidy(c)).casefold() not in MISSING}
    numeric = {c: v for c, v in filled.items() if any(s.fullmatch(v) for s in _STYLES.values())}
    return numeric if 2 * len(numeric) > len(filled) else {}


def _only_mark(value: str) -> set[str]:
    marks = {mark for mark, style in _STYLES.items() if style.fullmatch(value)}
    return marks if len(marks) == 1 else set()

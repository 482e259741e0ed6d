"""What the reader of each format gives: a header, and the cells under it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.cells import name_key

HEADER_ROWS = 60  # the header is among this many


@dataclass(frozen=True)
class Grid:
    """The index of `cells` is each row's line or row number in its file."""

    header: list[str]
    cells: pd.DataFrame
    unit: str = "line"
    account: Account = ()
    assumed: str = ""  # the encoding, if it was neither stated nor Unicode
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's place below any titles, and how many of the expected names it holds."""
    wanted = {name_key(name) for name in expected}
    matches = [0]
    for place, row in enumerate(rows):
        matches[place:] = [len(wanted & {name_key(cell) for cell in row})]
        if 2 * matches[place] > len(wanted):
            break
    if max(matches) > 0:
        return matches.index(max(matches)), max(matches)
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    return next(i for i, count in enumerate(filled) if 2 * count >= max(filled)), 0


def titles(above: Sequence[Sequence[str]]) -> Account:
    return left_out("title_rows", above, "rows", "above the header")

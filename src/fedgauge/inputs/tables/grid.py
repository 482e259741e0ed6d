"""What the reader of each format returns: a header, and the cells under it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.cells import name_key
from fedgauge.records import IntArray

HEADER_ROWS = 60  # The header is sought in this many rows at the top of a file.


@dataclass(frozen=True)
class Grid:
    """A file's cells, before its columns are named and its non-data rows are left out.

    The columns of `cells` are numbered from 0, and `header` holds their names as written.
    `titles` are the rows above the header. Where a column mixed text with other values, and so
    became text, `typed_cells` has the index of those others. It and `faults` are keyed by the
    column's number. The other attributes are those of `Table`.
    """

    header: list[str]
    cells: pd.DataFrame
    unit: str = "line"
    account: Account = ()
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    titles: Sequence[Sequence[str]] = ()
    typed_cells: dict[int, IntArray] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """Find the header below any titles.

    It is the row with the most `expected` names or, if no row has one, the first row that is at
    least half as full as the fullest. Returns its position, and its number of expected names.
    """
    expected_keys = {name_key(name) for name in expected}
    matches = []
    for row in rows:
        matches.append(len(expected_keys & {name_key(cell) for cell in row}))
        if 2 * matches[-1] > len(expected_keys):
            break
    most_matches = max(matches, default=0)
    if most_matches > 0:
        return matches.index(most_matches), most_matches
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    return next(position for position, n in enumerate(filled) if 2 * n >= max(filled)), 0


def titles_account(rows_above: Sequence[Sequence[str]]) -> Account:
    """Account for the rows above the header."""
    return left_out("title_rows", rows_above, "rows", "above the header")

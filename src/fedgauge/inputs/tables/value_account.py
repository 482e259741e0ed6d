"""What encoding a table for a model left out or reinterpreted."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fedgauge.errors import listing
from fedgauge.inputs.account import Account, counted, left_out, reinterpreted
from fedgauge.inputs.tables.cells import BOUND, holds, numbers, tidy
from fedgauge.inputs.tables.schema import ABSENT, UNKNOWN, Column, Encoded, TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message, Severity
from fedgauge.records import BoolArray, IntArray

# A fault in more than this share of the rows is a problem, and not merely a caution.
SERIOUS_SHARE = 0.2
# If every predictor was missing this often in the federation, a patient may well lack them all.
_OFTEN_MISSING = 0.01


def lacks_every_predictor(table: Table, encoded: Encoded, schema: TableSchema) -> BoolArray:
    """Mark the rows that hold no predictor, and so are a visit or a note and not a patient.

    No row is marked if the federation's patients could be as empty, or if a whole column is absent
    or unreadable, which the data checks report.
    """
    is_empty = np.zeros(len(table), dtype=bool)
    all_often_missing = min(column.missing for column in schema.columns) > _OFTEN_MISSING
    if all_often_missing and not _has_redcap_events(table):
        return is_empty
    if encoded.absent or encoded.mostly_text:
        return is_empty
    rows = np.arange(len(table))
    for values in encoded.features.T:  # Narrowing the rows makes a full table cost one column.
        rows = rows[np.isnan(values[rows])]
    is_empty[rows] = True
    return is_empty


def rows_with_predictors(
    table: Table, encoded: Encoded, schema: TableSchema
) -> tuple[IntArray, Account]:
    """Return the positions of the rows to keep, and an account of those without any predictor.

    If no row has a predictor, all are kept, so that the data checks can say what is missing.
    """
    is_empty = lacks_every_predictor(table, encoded, schema)
    if is_empty.all() or not is_empty.any():
        return np.arange(len(table)), ()
    empty = np.flatnonzero(is_empty)
    is_serious = is_empty.mean() > SERIOUS_SHARE and not _has_redcap_events(table)
    severity: Severity = "problem" if is_serious else "caution"
    why = f"no predictor is filled in (the first is {table.where(int(empty[0]))})"
    return np.flatnonzero(~is_empty), left_out("empty_rows", empty, "rows", why, severity)


def _has_redcap_events(table: Table) -> bool:
    """A longitudinal REDCap export has a row for each visit, of which many are empty."""
    return table.find("redcap_event_name") is not None


def values_account(table: Table, encoded: Encoded, schema: TableSchema) -> Account:
    """Account for the values that were read as missing, as no known category, or as a limit."""
    missing = {}
    unknown = {}
    account: Account = ()
    first_inputs = np.unique(schema.owner, return_index=True)[1]
    for column, first_input in zip(schema.columns, first_inputs, strict=True):
        if column.name in encoded.absent or column.name in encoded.mostly_text:
            continue
        cells = table.codes(column.name)
        if column.kind == "category":
            is_missing = encoded.codes[column.name] == ABSENT
            unknown[column.name] = int((encoded.codes[column.name] == UNKNOWN).sum())
        else:
            is_missing = np.isnan(encoded.features[:, first_input])
            account += _bounds_account(column, cells)
        missing[column.name] = int(np.count_nonzero(is_missing) - np.count_nonzero(cells.isna()))
    account += _by_column("missing_marks", missing, 'Read as missing, being such as "NA" or "?"')
    account += _by_column(
        "unknown_values", unknown, "Not among the categories that the model knows"
    )
    return account


def limit_counts(table: Table, schema: TableSchema, min_cell: int) -> dict[str, int]:
    """Count the values such as "<0.01" in each numeric predictor.

    A column is left out unless at least `min_cell` rows have such a value, and as many do not.
    """
    names = [c.name for c in schema.columns if c.kind == "number" and table.find(c.name)]
    counts = {name: int(_bound_counts(table.codes(name)).sum()) for name in names}
    return {name: n for name, n in counts.items() if min(n, len(table) - n) >= min_cell}


def limit_notices(sites: Iterable[Mapping[str, int]]) -> list[Message]:
    """Sum the sites' `limit_counts`, and return a message for each column."""
    text = 'values are beyond a limit, as in "<5" or ">500". Each is read as the limit.'
    totals = sum(map(Counter, sites), Counter[str]())
    return [Message("at_limit", f'"{name}": at least {n:,} {text}') for name, n in totals.items()]


def _bound_counts(cells: pd.Series) -> pd.Series:
    """How often each value such as "<0.01" occurs in a column."""
    if cells.dtype != "str" or not holds(cells, b"<", b">", "≤".encode(), "≥".encode()):
        return pd.Series([], dtype=int)
    counts = cells.value_counts().rename(tidy)
    return counts[[BOUND.match(cell) is not None for cell in counts.index]]


def _bounds_account(column: Column, cells: pd.Series) -> Account:
    """A limit between the federation's quartiles hides differences that the model uses."""
    counts = _bound_counts(cells)
    total = int(counts.sum())
    if not total:
        return ()
    limits = numbers(counts.index.to_series(), measured=True)[0]
    lower_quartile, _, upper_quartile = column.quartiles
    hides_values = np.where(
        counts.index.str.match("[<≤]"),
        limits > lower_quartile * 1.01,
        limits < upper_quartile * 0.99,
    )
    hidden = counts[hides_values].sum()
    text = (
        f'Column "{column.name}" has {counted(total, "values")} beyond a limit '
        f"({listing(counts.index, 3)}). Each is read as the limit."
    )
    severity: Severity = "note"
    if hidden:
        text += " The federation measured beyond it, so the model will misjudge these patients."
        severity = "problem" if hidden > SERIOUS_SHARE * len(cells) else "caution"
    return reinterpreted("at_limit", text, total, [column.name], severity)


def _by_column(code: str, counts: dict[str, int], what: str) -> Account:
    """One message for several columns, which names those with the highest counts."""
    names = sorted((name for name in counts if counts[name] > 0), key=lambda name: -counts[name])
    total = sum(counts[name] for name in names)
    text = f"{what}: {counted(total, 'values')}, in {listing(names, 4)}."
    return reinterpreted(code, text, total, names)

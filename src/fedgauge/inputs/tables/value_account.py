"""What encoding a table for a model left out or reinterpreted."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fedgauge.errors import listing
from fedgauge.inputs.account import Account, counted, left_out
from fedgauge.inputs.tables.cells import BOUND, holds, numbers, tidy
from fedgauge.inputs.tables.schema import ABSENT, UNKNOWN, Column, Encoded, TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message, Severity
from fedgauge.records import IntArray

_SERIOUS = 0.2  # a share of the rows


def rows_with_predictors(
    table: Table, encoded: Encoded, schema: TableSchema
) -> tuple[IntArray, Account]:
    """A row without any is a visit or a note, unless the federation's patients may be so too."""
    everyone, redcap = np.arange(len(table)), table.find("redcap_event_name") is not None
    plausible = min(column.missing for column in schema.columns) > 0.01 and not redcap
    if plausible or encoded.absent or encoded.mostly_text:
        return everyone, ()
    empty = everyone
    for values in encoded.features.T:
        empty = empty[np.isnan(values[empty])]
    if len(empty) in (0, len(table)):
        return everyone, ()
    severity: Severity = (
        "problem" if len(empty) > _SERIOUS * len(table) and not redcap else "caution"
    )
    why = f"no predictor is filled in (the first is {table.where(int(empty[0]))})"
    return np.delete(everyone, empty), left_out("empty_rows", empty, "rows", why, severity)


def values_account(table: Table, encoded: Encoded, schema: TableSchema) -> Account:
    """The values that were read as missing, as no known category, or as a limit."""
    missing, unknown, entries = {}, {}, list[Message]()
    first = np.unique(schema.owner, return_index=True)[1]
    for column, at in zip(schema.columns, first, strict=True):
        if column.name in encoded.absent or column.name in encoded.mostly_text:
            continue
        cells = table.codes(column.name)
        if column.kind == "category":
            gaps = encoded.codes[column.name] == ABSENT
            unknown[column.name] = int((encoded.codes[column.name] == UNKNOWN).sum())
        else:
            gaps = np.isnan(encoded.features[:, at])
            entries += _bounds_account(column, cells)
        missing[column.name] = int(np.count_nonzero(gaps) - np.count_nonzero(cells.isna()))
    entries += _by_column("missing_marks", missing, 'Read as missing, being such as "NA" or "?"')
    entries += _by_column("unknown_values", unknown, "Read as none of the model's categories")
    return tuple(entries)


def limit_counts(table: Table, schema: TableSchema, min_cell: int) -> dict[str, int]:
    """How many of each column's values are beyond a limit, where a site may say so."""
    names = [c.name for c in schema.columns if c.kind == "number" and table.find(c.name)]
    counts = {name: int(_bounded(table.codes(name)).sum()) for name in names}
    return {name: n for name, n in counts.items() if min(n, len(table) - n) >= min_cell}


def limit_notices(sites: Iterable[Mapping[str, int]]) -> list[Message]:
    text = 'values are beyond a limit, as in "<5" or ">500". Each is read as the limit.'
    totals = sum(map(Counter, sites), Counter[str]())
    return [Message("at_limit", f'"{name}": at least {n:,} {text}') for name, n in totals.items()]


def _bounded(cells: pd.Series) -> pd.Series:
    """How often each value such as "<0.01" is in a column."""
    if cells.dtype != "str" or not holds(cells, b"<", b">", b"\xe2"):  # as ≤ and ≥ begin
        return pd.Series([], dtype=int)
    counts = cells.value_counts().rename(tidy)
    return counts[[BOUND.match(cell) is not None for cell in counts.index]]


def _bounds_account(column: Column, cells: pd.Series) -> Account:
    """A limit well within the federation's range hides differences that the model uses."""
    if not (total := int((counts := _bounded(cells)).sum())):
        return ()
    limits = numbers(counts.index.to_series(), measured=True)[0]
    below, (lower, _, upper) = counts.index.str.match("[<≤]"), column.quartiles
    inside = counts[np.where(below, limits > lower * 1.01, limits < upper * 0.99)].sum()
    text = (
        f'Column "{column.name}" has {counted(total, "values")} beyond a limit '
        f"({listing(counts.index, 3)}). Each is read as the limit."
    )
    severity: Severity = "problem" if inside > _SERIOUS * len(cells) else "caution"
    if inside:
        text += " The federation measured beyond it, so the model will misjudge these patients."
    return (
        Message(
            "at_limit",
            text,
            severity if inside else "note",
            (column.name,),
            count=total,
            unit="values",
        ),
    )


def _by_column(code: str, counts: dict[str, int], what: str) -> Account:
    found = {name: count for name, count in counts.items() if count > 0}
    total, most = sum(found.values()), sorted(found, key=lambda name: -found[name])
    text = f"{what}: {counted(total, 'values')}, in {listing(most, 4)}."
    return (Message(code, text, columns=tuple(most), count=total, unit="values"),) if total else ()

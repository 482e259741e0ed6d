"""Which cases to label, and taking their labels back.

The draw is the first cases in an order that a hash of each id decides. So it is random, yet the
same on every machine, after any sorting or correction of the file; and a larger draw extends it.
"""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.table import read_table, table_from_frame
from fedgauge.records import BoolArray, IntArray
from fedgauge.scores import ALL, Rows
from fedgauge.store.spreadsheets import unescape

LABEL = "label"
NEARLY_ALL = 0.95
_SKIPPED = 0.1  # the share of drawn cases that may prove impossible to label


def _ids(cases: Cases, rows: Rows = ALL) -> pd.Index:
    ids = pd.Index(cases.ids.iloc[rows].astype("str"))
    if not ids.is_unique or (ids == "").any():
        odd = ids[ids.duplicated() | (ids == "")].unique()
        raise InputError(
            f'{cases.name}: column "{cases.id_name}" is empty or repeats ({listing(odd, 3)}), so '
            "labels cannot be matched to cases. Give each case its own id."
        )
    return ids


def draw_order(cases: Cases, rows: Rows = ALL) -> IntArray:
    keys = [
        hashlib.blake2b(name.encode(), digest_size=8, person=b"fedgauge draw 1").digest()
        for name in _ids(cases, rows)
    ]
    return np.argsort(np.frombuffer(b"".join(keys), dtype=">u8"), kind="stable")


def draw(cases: Cases, n: int, parts: list[IntArray] | None = None) -> IntArray:
    """The rows of `n` cases, or of `n` from each of `parts`."""
    if n < 1:
        raise InputError(f"The number of cases to label is {n}. Give 1 or more.")
    _ids(cases)
    return np.concatenate([p[draw_order(cases, p)[:n]] for p in parts or [np.arange(len(cases))]])


def sheet(cases: Cases, rows: IntArray) -> pd.DataFrame:
    """Ids and an empty label column. Predictions are left off, so that they sway nobody."""
    return pd.DataFrame({cases.id_name: cases.ids.iloc[rows].to_numpy(), LABEL: ""})


def with_earlier(drawn: pd.DataFrame, earlier: Path) -> pd.DataFrame:
    """The earlier sheet as it is, and under it the cases that are new."""
    name = drawn.columns[0]
    table = read_table(earlier, [LABEL], [name, LABEL])
    kept = pd.DataFrame({column: table.text(column).map(unescape) for column in table.cells})
    kept = kept.rename(columns={table.require(column): column for column in (name, LABEL)})
    new = ~drawn[name].astype("str").map(cell_key).isin(set(kept[name].map(cell_key)))
    return pd.concat([kept, drawn[new]], ignore_index=True)


def labels_from_sheet(
    cases: Cases, given: Data, column: str | None, encoding: str | None
) -> IntArray:
    text = [cases.id_name]
    if isinstance(given, pd.DataFrame):
        table = table_from_frame(given, "the labels", text)
    else:
        table = read_table(Path(given), [LABEL], text)
        if table.assumed and encoding:  # it was written as UTF-8, and may have been saved again
            table = read_table(Path(given), [LABEL], text, encoding)
    log_account(table.source, table.account)
    named = table.text(
        cases.id_name, "the id, as fedgauge sample wrote it; pass the same --id-column"
    ).map(unescape)
    ids = _ids(cases)
    places = ids.get_indexer(pd.Index(named))
    if (places < 0).any():  # a spreadsheet turns 007 into 7, and 7 into 7.0
        keys = ids.map(cell_key)
        if keys.is_unique:
            places = np.where(places < 0, keys.get_indexer(pd.Index(named.map(cell_key))), places)
    column = column if column and table.find(column) else LABEL
    table.column(column, "the labels")
    found = cases.read_labels(table, column)
    for wrong, why in (
        ((places < 0) & (found >= 0), f"is not in {cases.name}"),
        (pd.Index(places).duplicated() & (places >= 0), "is listed twice"),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f'{table.source}: {table.where(row)}: "{named.iloc[row]}" {why}. Correct that line.'
            )
    if (found == UNLABELLED).all():
        raise InputError(f'{table.source}: column "{column}" is empty. Fill in the labels first.')
    labels = np.full(len(cases), UNLABELLED)
    labels[places[found >= 0]] = found[found >= 0]
    return labels


def _skipped(known_in_order: BoolArray) -> int | None:
    """How many drawn cases have no label, or None if the labels are not the start of the draw."""
    places = np.flatnonzero(known_in_order)
    skipped = int(places[-1]) + 1 - len(places)
    return skipped if skipped <= _SKIPPED * (places[-1] + 1) else None


def is_a_draw(cases: Cases, rows: IntArray, known: BoolArray) -> bool:
    """Whether the `known` among these `rows` were drawn. Most of them could seem so by chance."""
    ids = cases.ids.iloc[rows]
    if not ids.is_unique or (ids == "").any():
        return False
    skipped = _skipped(known[draw_order(cases, rows)])
    return skipped == 0 if known.mean() > 1 - 2 * _SKIPPED else skipped is not None


def require_draw(cases: Cases, labels: IntArray) -> int:
    """Refuse labels that are not a draw. Returns how many drawn cases were left unlabelled."""
    if (skipped := _skipped(labels[draw_order(cases)] != UNLABELLED)) is None:
        raise InputError(
            f"{cases.name}: {(labels >= 0).sum()} of {len(cases)} cases have labels, and they are "
            "not the cases that fedgauge sample draws. Labels that happen to exist are usually the "
            "sickest patients', and would mislead. Label the drawn cases from the top down (with "
            "the same --id-column), or add --labels-are-random if these really are a random sample."
        )
    return skipped

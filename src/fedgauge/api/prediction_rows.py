"""Lining predictions up with the input, so that each input row has exactly one row of results.

Within this module, `given` is a DataFrame with a row for each input row, indexed by its line or
row number. Its two columns are the id and the reason why the row has no prediction, which is
empty if it has one.
"""

import numpy as np
import pandas as pd

from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.tables.cells import name_key

REASON = "reason"
_NOT_A_CASE = "The row is blank, or is not a patient's, such as a total or a repeated header."


def one_row_each(
    cases: Cases, predictions: pd.DataFrame, frame: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Join the predictions to the input's ids, with an empty row for each input that is no case.

    Parameters
    ----------
    cases : Cases
    predictions : DataFrame
        A row for each case that has a prediction, by its position.
    frame : DataFrame, optional
        The user's input. If it is given, the rows that the table reader left out are put back.

    Returns
    -------
    DataFrame
        The id and the predictions. If any row has no prediction, its results are missing values
        and a last column ``reason`` says why.
    """
    has_ids = cases.are_images or cases.patient_column is not None
    if cases.are_images and cases.images is not None:
        given = cases.images.given_rows()
    else:
        reason = "The row has no score, or none that the model can give."
        if cases.scores is None:
            reason = "The row has no predictor filled in."
        given = _given_rows(cases, cases.table.cells.index[predictions.index], reason)
    if frame is not None:
        given = _with_every_row(given, frame, has_ids)
    return _joined(given, predictions)


def _given_rows(cases: Cases, predicted_lines: pd.Index, reason: str) -> pd.DataFrame:
    lines = cases.table.cells.index
    ids = cases.ids.array
    reasons = pd.Series("", lines).where(lines.isin(predicted_lines), reason)
    given = pd.DataFrame({"id": ids, REASON: reasons}, lines)
    return given.set_axis([cases.id_name, REASON], axis="columns")


def _with_every_row(given: pd.DataFrame, frame: pd.DataFrame, has_ids: bool) -> pd.DataFrame:
    """Put back the rows that the reader left out. Without ids, rows are numbered anew."""
    absent = pd.RangeIndex(1, len(frame) + 1).difference(given.index)
    if absent.empty:
        return given
    ids = absent.to_numpy()
    if has_ids:
        columns = [c for c in frame.columns if name_key(str(c)) == name_key(given.columns[0])]
        cells = frame[columns].iloc[absent - 1].astype("str").fillna("")
        ids = cells.iloc[:, 0].to_numpy() if columns else np.full(len(absent), "")
    added = pd.DataFrame({"id": ids, REASON: _NOT_A_CASE}, absent).set_axis(given.columns, axis=1)
    rows = pd.concat([given, added]).sort_index(kind="stable")
    if not has_ids:
        rows.isetitem(0, rows.index.to_numpy())
    return rows


def _joined(given: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    reasons = given.iloc[:, 1].array
    predicted = np.flatnonzero(reasons == "")
    results = predictions.set_axis(predicted)
    if len(predicted) < len(given):
        integers = results.select_dtypes("integer").columns
        results = results.astype(dict.fromkeys(integers, "Int64")).reindex(range(len(given)))
        results[REASON] = reasons
    results.insert(0, given.columns[0], given.iloc[:, 0].array, allow_duplicates=True)
    return results.reset_index(drop=True)

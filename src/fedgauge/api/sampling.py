"""Drawing the cases that a clinician is to label."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.api.opening import open_any
from fedgauge.api.site import SiteData
from fedgauge.assessment import audit_design
from fedgauge.assessment.audit_draw import Draw
from fedgauge.assessment.audit_sheet import (
    DRAW,
    ROW_CHECK,
    SheetLines,
    columns_to_fill,
    read_sheet,
)
from fedgauge.assessment.monitoring.periods import Calendar
from fedgauge.assessment.options import Options, Threshold, as_names
from fedgauge.assessment.part import usable
from fedgauge.assessment.sheet_file import SheetFile
from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.rows import PATH, ROW
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import FloatArray, IntArray
from fedgauge.store.overwriting import require_replaceable

logger = logging.getLogger(__name__)

DEFAULT_SIZE = 100

# A sheet can be extended if the draw's weights have changed by less than this share, as they do
# when an export has grown a little.
_SAME_DESIGN = 0.25


@needing_full_install()
def sample(
    release: Data | None = None,
    data: Data | None = None,
    *,
    n: int = DEFAULT_SIZE,
    minimum: Minimum | None = None,
    threshold: Threshold | None = None,
    uniform: bool = False,
    keep: Data | None = None,
    date_column: str | None = None,
    date_format: str | None = None,
    period: str = "month",
    per_patient: str | None = None,
    score_column: str | Sequence[str] | None = None,
    horizon: float | None = None,
    id_column: str | None = None,
    site: str | None = None,
    network: str | None = None,
    positive_class: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    output: str | PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Draw the patients to label. The same data always give the same draw.

    Parameters
    ----------
    release, data : path, and path, URL or pandas.DataFrame
        As for `assess`. Without a release, give only the table of scores, or a predictions file.
    n : int, default 100
        The number of patients to draw. With `date_column`, that many from each period.
    minimum, threshold : optional
        Those that the model will be judged by. The draw favours the patients who decide them.
    uniform : bool, default False
        Give every patient the same chance instead.
    keep : path or pandas.DataFrame, optional
        An earlier sheet. All its cells stay, and the new patients are added below.
    output : path, optional
        A CSV file to write the sheet to.

    The other arguments are those of `assess`, `validate` and `monitor`.

    Returns
    -------
    pandas.DataFrame
        A line for each row of each drawn patient. Fill in ``label`` from the top down, keep the
        other columns, and give the sheet to `assess` or `validate` as `labels`.

    Examples
    --------
    >>> drawn = fedgauge.sample("release", "patients.csv", n=50, id_column="id")
    >>> len(drawn), list(drawn)
    (50, ['id', 'label', 'draw'])
    """
    options = Options.of(
        read_labels=False,
        minimum=minimum,
        threshold=threshold,
        per_patient=per_patient,
        horizon=horizon,
        id_column=id_column,
        site=site,
        network=network,
        positive_class=positive_class,
        encoding=encoding,
        sheet=sheet,
        query=query,
    )
    if output is not None:
        require_replaceable(Path(output), lambda path: False, force, [release, data, keep])
    opened = open_for_labelling(release, data, options, as_names(score_column))
    cases = opened[0].cases
    parts: list[IntArray] = [np.arange(len(cases))]
    if date_column:
        calendar = Calendar.of(cases.table, date_column, date_format, period, as_of=None)
        log_account(cases.name, calendar.undated)
        parts = [own.rows for own in calendar.periods]
    drawn = sheet_for(opened, n, parts, keep, uniform)
    if output is not None:
        drawn.write(Path(output))
    drawn.lines.attrs["titles"] = [list(row) for row in drawn.titles]
    return drawn.lines


def open_for_labelling(
    release: Data | None, data: Data | None, options: Options, score_columns: Sequence[str]
) -> list[SiteData]:
    """Open a release with its data or, if only one of the two is given, that one as the data."""
    if data is None:
        release, data = None, release
    if data is None:
        raise InputError("Give the data to draw from, after the release if there is one.")
    opened = open_any(release, data, options, score_columns)
    cases = opened[0].cases
    log_account(cases.name, cases.account)
    if cases.positive not in (None, "1"):
        logger.warning(
            'The positive class, for which a label of 1 stands, is "%s".', cases.positive
        )
    return opened


def sheet_for(
    opened: Sequence[SiteData], n: int, parts: Sequence[IntArray], keep: Data | None, uniform: bool
) -> SheetFile:
    """List `n` patients from each of `parts`, which are arrays of rows, below the sheet to `keep`.

    One draw serves all the models or findings in `opened`.
    """
    cases = opened[0].cases
    _require_drawable(cases, n)
    if len(parts) == 1 and n > cases.ids.nunique():
        logger.warning("There are only %d cases, so all are listed.", cases.ids.nunique())
    earlier = None
    is_listed = np.zeros(len(cases), dtype=bool)
    codes = pd.Series([""] * len(cases))
    if keep is not None:
        earlier = SheetFile.read(keep, cases.id_name, opened[0].options.encoding)
        is_listed, codes = _listed(cases, keep, opened[0].options.encoding)

    lines = []
    for rows in parts:
        rows = np.unique(np.concatenate([usable(o.checks, rows, len(cases))[0] for o in opened]))
        was_uniform = is_listed[rows].any() and (codes.iloc[rows] == "").all()
        weights = None if uniform or was_uniform else _weights(opened, rows)
        draw = Draw.of(cases.ids.iloc[rows], weights)
        places = draw.first(n)
        places = places[~is_listed[rows[places]]]
        before = Draw.from_codes(cases.ids.iloc[rows], codes.iloc[rows])
        if len(places) and not before.agrees_with(draw, _SAME_DESIGN):
            if len(np.unique(draw.patients[is_listed[rows]])) >= n and len(parts) > 1:
                continue  # a period that was drawn in full stays as it is
            raise InputError(
                "The earlier sheet was drawn for other scores, minimums or another threshold, so "
                "it cannot be extended. Give the same --minimum and --threshold as then."
            )
        own_codes = None if weights is None else draw.codes(places)
        lines.append(_new_lines(opened, rows[places], own_codes))
    new = pd.concat(lines or [_new_lines(opened, np.arange(0), None)], ignore_index=True).fillna("")
    return SheetFile(new) if earlier is None else earlier.extended(new)


def _require_drawable(cases: Cases, n: int) -> None:
    if not (isinstance(n, int | np.integer) and n > 0):
        raise InputError(f"The number of cases to label is {n!r}. Give 1 or more.")
    empty = np.flatnonzero(cases.ids == "")
    if len(empty):
        raise InputError(
            f'{cases.name}: column "{cases.id_name}" is empty in {len(empty)} rows '
            f"({cases.table.where(int(empty[0]))}), so labels cannot be matched to them. Give "
            "every row its patient's id."
        )


def _listed(cases: Cases, keep: Data, encoding: str | None) -> tuple[np.ndarray, pd.Series]:
    """Which cases an earlier sheet lists, and each case's code there."""
    table = read_sheet(keep, [cases.id_name, ROW, ROW_CHECK, DRAW], encoding)
    none = np.zeros(len(table), dtype=bool)
    lines = SheetLines.of(table, cases, must_match=~none if table.find(ROW_CHECK) else none)
    line_of_case = lines.line_of_case(~none)
    codes = table.text(DRAW).to_numpy() if table.find(DRAW) else np.full(len(table), "")
    return line_of_case >= 0, pd.Series(np.append(codes, "")[line_of_case])


def _weights(opened: Sequence[SiteData], rows: IntArray) -> FloatArray | None:
    designs = []
    for own in opened:
        request = own.request()
        if audit_design.helps(wanted.metric for wanted in request.minimums.values()):
            scored = usable(own.checks, rows, len(own.cases))[0]
            weights = own.scored(request).design_weights(scored, own.cases.patients_among(scored))
            if weights is not None:
                designs.append(np.ones(len(rows)))
                designs[-1][np.searchsorted(rows, scored)] = weights
    if len(designs) > 1:
        return audit_design.combined(designs, len(rows))
    return designs[0] if designs else None


def _new_lines(opened: Sequence[SiteData], rows: IntArray, codes: list[str] | None) -> pd.DataFrame:
    """The model's predictions are left off, so that they sway nobody.

    If the ids do not identify the rows, each line also has the row's number, and a code that shows
    whether the row has changed.
    """
    cases = opened[0].cases
    columns: dict[str, object] = {cases.id_name: cases.ids.iloc[rows].to_numpy()}
    checks = cases.row_checks(rows)
    if checks is not None and cases.id_name != ROW:
        columns[ROW] = rows + 1
    if cases.table.find(PATH):
        columns.setdefault(PATH, cases.table.text(PATH).iloc[rows].to_numpy())
    for own in opened:
        columns |= dict.fromkeys(columns_to_fill(own.cases, own.options), "")
    if checks is not None:
        columns[ROW_CHECK] = checks
    if codes is not None:
        columns[DRAW] = codes
    return pd.DataFrame(columns)

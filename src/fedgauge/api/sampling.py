"""Drawing the cases that a clinician is to label."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.api.site import SiteData
from fedgauge.assessment.audit_draw import draw
from fedgauge.assessment.audit_sheet import new_sheet, with_earlier
from fedgauge.assessment.export import part_of
from fedgauge.assessment.monitoring.periods import Calendar
from fedgauge.inputs.account import log_account
from fedgauge.records import IntArray


def sheet_for(
    opened: SiteData,
    n: int,
    date_column: str | None,
    date_format: str | None,
    period: str,
    keep: str | PathLike[str] | None,
) -> pd.DataFrame:
    """List `n` patients to label, or `n` in each period. `keep` is an earlier sheet to extend."""
    cases = opened.cases
    parts: list[IntArray] = [np.arange(len(cases))]
    if date_column:
        calendar = Calendar.of(cases.table, date_column, date_format, period, as_of=None)
        log_account(cases.name, calendar.undated)
        parts = [own.rows for own in calendar.periods]
    request = opened.request()
    usable = [part_of(request, opened.checks, rows).rows for rows in parts]
    drawn = new_sheet(cases, draw(cases, n, usable))
    return drawn if keep is None else with_earlier(drawn, Path(keep), opened.options.encoding)

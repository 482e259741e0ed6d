"""Watching a release on a site's growing export."""

from collections.abc import Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.checks.left_out import as_check
from fedgauge.assessment.checks.site import overruled
from fedgauge.assessment.monitoring.history import PeriodFindings, Watch
from fedgauge.assessment.monitoring.periods import complete_until, periods_of
from fedgauge.assessment.options import Options
from fedgauge.assessment.request import Request
from fedgauge.errors import InputError, needing_full_install
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.inputs.priors import Prior
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import plain
from fedgauge.release.folder import Release
from fedgauge.report.text import records
from fedgauge.store.files import write_bytes
from fedgauge.store.overwriting import is_report, require_replaceable


class History:
    """What `monitor` found.

    Attributes
    ----------
    periods : list of dict
        In order, with the keys period, n, n_labelled, labels, verdict, reasons, reason_codes,
        groups, alerts, notices, checks and estimates. docs/monitor.md describes them.
    alerts : list of dict
        Those of all periods, each with its ``period``.
    checks : list of dict
        What was left out of the export as a whole.
    estimates : pandas.DataFrame
        The results table, with each row's period, verdict and alerts.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.read_csv("patients.csv").assign(day=["2025-03-31", "2025-04-01"] * 200)
    >>> fedgauge.monitor("release", rows, date_column="day").to_html("history.html")
    """

    def __init__(
        self, periods: list[PeriodFindings], request: Request, release: Release, checks: list[Check]
    ) -> None:
        self._shown = periods, request, release, checks
        tables = [_table(period) for period in periods]
        self.periods: list[dict[str, Any]] = [
            _described(period)
            | {"estimates": records(table.iloc[:, 3:] if period.findings else table[:0])}
            for period, table in zip(periods, tables, strict=True)
        ]
        self.alerts: list[dict[str, Any]] = [
            {"period": own["period"]} | alert for own in self.periods for alert in own["alerts"]
        ]
        self.checks: list[dict[str, Any]] = plain(checks)
        self.estimates: pd.DataFrame = pd.concat(tables, ignore_index=True)

    def to_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the timeline, a self-contained page. Only `force` replaces another kind of file."""
        from fedgauge.report.timeline import render

        require_replaceable(Path(path), is_report, force)
        write_bytes(Path(path), render(*self._shown).encode())

    def __repr__(self) -> str:
        return f"<History of {len(self.periods)} periods, with {len(self.alerts)} alerts>"


def _described(own: PeriodFindings) -> dict[str, Any]:
    found = own.findings
    reasons = found.whole.reasons if found else []
    return {
        "period": own.period.name,
        "n": len(own.period.rows),
        "n_labelled": own.n_labelled,
        "labels": own.labels,
        "verdict": own.verdict,
        "reasons": [reason.text for reason in reasons],
        "reason_codes": [reason.code for reason in reasons],
        "groups": {group.name: group.verdict for group in found.groups} if found else {},
        "alerts": plain(own.alerts),
        "notices": plain(own.notices),
        "checks": plain(found.checks) if found else [],
    }


def _table(own: PeriodFindings) -> pd.DataFrame:
    nothing = {"n": 0, "n_labelled": 0, "model": GLOBAL, "simulated": False, "note": "no cases"}
    table = own.findings.table() if own.findings else results_table([nothing])
    named = "; ".join(f"{a.kind}: {a.column or a.metric or a.code}" for a in own.alerts)
    about = {"period": own.period.name, "verdict": own.verdict, "alerts": named}
    return table.assign(**about)[[*about, *table.columns]]


@needing_full_install()
def monitor(
    release: str | PathLike[str],
    data: Data,
    *,
    date_column: str,
    period: str = "month",
    outcome_delay: int | None = None,
    date_format: str | None = None,
    as_of: str | date | None = None,
    baseline: int = 3,
    class_prior: Prior | None = None,
    prevalence: float | None = None,
    minimum: Minimum | None = None,
    threshold: float | None = None,
    label_column: str | None = None,
    labels: Data | None = None,
    labels_are_random: bool = False,
    id_column: str | None = None,
    group_by: str | Sequence[str] | None = None,
    site: str | None = None,
    network: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    positive_class: str | None = None,
    accept: str | Sequence[str] | None = None,
    report: str | PathLike[str] | None = None,
    force: bool = False,
) -> History:
    """Assess each period of a growing export, and alert to a broken feed or a worse model.

    Parameters
    ----------
    date_column : str
        Each case's date. Images then come as a table that lists them.
    period : {"month", "week", "quarter"}
    outcome_delay : int, optional
        The days after which a period's outcomes are complete. Until then they are not used.
    date_format : str, optional
        Such as "%d/%m/%Y", where the dates leave the order of day and month open.
    as_of : str or datetime.date, optional
        The day of the export, as YYYY-MM-DD. By default its last date.
    baseline : int, default 3
        How many of the first sound periods the later ones are compared with.

    The other arguments are those of `assess`, and hold for each period.

    Returns
    -------
    History

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.read_csv("patients.csv").assign(day=["2025-03-31", "2025-04-01"] * 200)
    >>> history = fedgauge.monitor("release", rows, date_column="day")
    >>> [(own["period"], own["n"]) for own in history.periods]
    [('2025-03', 200), ('2025-04', 200)]
    """
    options = Options.of(locals(), by_period=True)
    if not (isinstance(baseline, int) and baseline > 0):
        raise InputError(f"The baseline is {baseline!r}. Give a number of periods, like 3.")
    try:
        exported = None if as_of is None else date.fromisoformat(str(as_of)[:10])
    except ValueError:
        raise InputError(f'The export is said to be as of "{as_of}". Write YYYY-MM-DD.') from None
    if report is not None:
        require_replaceable(Path(report), is_report, force, [release, data, labels])
    opened = SiteData.open(release, data, options)
    cases, card = opened.cases, opened.release.card
    days, undated = read_dates(cases.table, date_column, date_format, exported or date.today())
    periods, ripe = periods_of(days, period), complete_until(days, exported, outcome_delay)
    request, names = Request.of(card, cases, options, labels), cases.class_names
    if isinstance(cases, TableCases):
        names = [cases.schema.columns[column].name for column in cases.schema.owner]
    scores, checks = opened.predictor.scores(cases), opened.checks()
    watch = Watch(scores, opened.predictor.summary, request, checks, names, baseline)
    known = np.full(len(cases), -1) if request.labels is None else request.labels
    found = [watch.add(own, own.labels(cases, known, ripe, labels_are_random)) for own in periods]
    left_out = [*map(as_check, (*cases.account, *undated)), *opened.unreadable()]
    history = History(
        found, request, opened.release, overruled(left_out, options.accepted, checks.kinds)
    )
    if report is not None:
        history.to_html(report, force=force)
    return history

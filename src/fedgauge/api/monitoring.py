"""Watching a release on a site's growing export."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedgauge.api.opening import open_release
from fedgauge.api.results import check_as_dict, signal_as_dict, table_of
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.history import PeriodFindings, Watch, Watched
from fedgauge.assessment.monitoring.periods import Calendar, complete_until
from fedgauge.assessment.options import LabelValues, Options, Threshold
from fedgauge.assessment.request import Request
from fedgauge.assessment.several import named, overall
from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.priors import Prior
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Minimum
from fedgauge.release.folder import Release
from fedgauge.report.text import records
from fedgauge.store.files import write_bytes
from fedgauge.store.overwriting import is_report, require_replaceable


class History:
    """What `monitor` found. In a notebook, it shows itself as the timeline.

    Attributes
    ----------
    periods : list of dict
        In order, with the keys period, n, n_rows, n_labelled, labels, verdict, reasons,
        reason_codes, groups, alerts, notices, checks and estimates. See docs/monitor.md.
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

    def __init__(self, watched: Sequence[Watched], release: Release, checks: list[Message]) -> None:
        self._shown = watched, release, checks
        self.periods: list[dict[str, Any]] = []
        tables: list[pd.DataFrame] = []
        requests = [own.request for own in watched]
        for of_each in zip(*(own.periods for own in watched), strict=True):
            parts = list(zip(requests, of_each, strict=True))
            own_tables = [table_of(period.findings, request) for request, period in parts]
            estimates = [row for table in own_tables for row in records(table)]
            self.periods.append(_described(parts) | {"estimates": estimates})
            tables += map(_with_period, own_tables, of_each)
        self.alerts: list[dict[str, Any]] = [
            {"period": own["period"]} | alert for own in self.periods for alert in own["alerts"]
        ]
        self.checks: list[dict[str, Any]] = [check_as_dict(check) for check in checks]
        self.estimates: pd.DataFrame = pd.concat(tables, ignore_index=True)

    def to_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the timeline, a self-contained page. Only `force` replaces another kind of file."""
        require_replaceable(Path(path), is_report, force)
        write_bytes(Path(path), self._page().encode())

    def _page(self) -> str:
        from fedgauge.report.timeline import render

        return render(*self._shown)

    def _repr_html_(self) -> str:
        from fedgauge.report.templates import framed

        return framed(self._page())

    def __repr__(self) -> str:
        return f"<History of {len(self.periods)} periods, with {len(self.alerts)} alerts>"


def _described(parts: list[tuple[Request, PeriodFindings]]) -> dict[str, Any]:
    """One period, of the model or of all its findings."""
    first = parts[0][1]
    verdict, reasons = overall([(request, own.findings.whole) for request, own in parts])
    described = {
        "period": first.period.name,
        "n": max(own.findings.whole.n_patients for _, own in parts),
        "n_rows": len(first.period.rows),
        "n_labelled": max(own.n_labelled for _, own in parts),
        "labels": first.labels,
        "verdict": verdict,
        "reasons": [reason.text for reason in reasons],
        "reason_codes": [reason.code for reason in reasons],
    }
    groups: dict[str, list[tuple[Request, Evaluation]]] = {}
    lists: dict[str, list[dict[str, Any]]] = {"alerts": [], "notices": [], "checks": []}
    for request, own in parts:
        finding = {"finding": request.name} if request.options.finding else {}
        for group in own.findings.groups:
            groups.setdefault(group.name, []).append((request, group))
        for name, signals in (("alerts", own.alerts), ("notices", own.notices)):
            for signal in signals:
                message = named(signal.message, request) if finding else signal.message
                lists[name].append(signal_as_dict(replace(signal, message=message)) | finding)
        lists["checks"] += [check_as_dict(check) | finding for check in own.findings.whole.checks]
    return described | {"groups": {name: overall(own)[0] for name, own in groups.items()}} | lists


def _with_period(table: pd.DataFrame, own: PeriodFindings) -> pd.DataFrame:
    alerts = "; ".join(f"{alert.kind}: {alert.name}" for alert in own.alerts)
    about = {"period": own.period.name, "verdict": own.findings.whole.verdict, "alerts": alerts}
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
    threshold: Threshold | None = None,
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
    score_column: str | None = None,
    positive_label: LabelValues | None = None,
    negative_label: LabelValues | None = None,
    per_patient: str | None = None,
    horizon: float | None = None,
    time_column: str | None = None,
    event_column: str | None = None,
    query: str | None = None,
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
    options = Options.of(
        class_prior=class_prior,
        prevalence=prevalence,
        minimum=minimum,
        threshold=threshold,
        label_column=label_column,
        labels_are_random=labels_are_random,
        id_column=id_column,
        group_by=group_by,
        site=site,
        network=network,
        encoding=encoding,
        sheet=sheet,
        positive_class=positive_class,
        accept=accept,
        score_column=score_column,
        positive_label=positive_label,
        negative_label=negative_label,
        per_patient=per_patient,
        horizon=horizon,
        time_column=time_column,
        event_column=event_column,
        query=query,
    )
    if not (isinstance(baseline, int) and baseline > 0):
        raise InputError(f"The baseline is {baseline!r}. Give a number of periods, like 3.")
    try:
        exported = None if as_of is None else date.fromisoformat(str(as_of)[:10])
    except ValueError:
        raise InputError(f'The export is said to be as of "{as_of}". Write YYYY-MM-DD.') from None
    if report is not None:
        require_replaceable(Path(report), is_report, force, [release, data, labels])
    opened = open_release(release, data, options)
    first = opened[0]
    calendar = Calendar.of(first.cases.table, date_column, date_format, period, exported)
    ripe_until = complete_until(calendar.last_day, outcome_delay)
    undated = overruled(calendar.undated, options.accept)
    of_export = [*first.about_file(), *undated]

    watched = []
    for own in opened:
        request = own.request(labels)
        _require_a_label_for_each_row(request)
        watch = Watch(own.scored(request), baseline, calendar.last_day, ripe_until)
        *earlier, latest = calendar.periods
        found = [watch.add(each) for each in earlier]
        # Rows that could not be read or dated may be of any period, and the latest is in use.
        found.append(watch.add(latest, of_export))
        watched.append(Watched(request, found))
    assert first.release is not None
    history = History(watched, first.release, of_export)
    if report is not None:
        history.to_html(report, force=force)
    return history


def _require_a_label_for_each_row(request: Request) -> None:
    """A label for a patient's visit in one month must not be applied to their other visits."""
    if request.sheet is None or not request.sheet.shared.any():
        return
    line = request.cases.table.where(int(request.sheet.shared.argmax()))
    raise InputError(
        f"{request.cases.name}: the patient of {line} has several rows, and the sheet does not say "
        "which of them its label is for. Draw the sheet again with fedgauge sample."
    )

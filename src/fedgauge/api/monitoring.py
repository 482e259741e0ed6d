"""Watching a release on a site's growing export."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from fedgauge.api.asking import with_labels
from fedgauge.api.assessment import require_report_path
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_release
from fedgauge.api.reported import Reported
from fedgauge.api.results import (
    account_of,
    check_as_dict,
    entry_as_dict,
    signal_as_dict,
    table_from,
    table_rows,
)
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.followed_plan import followed_plan
from fedgauge.assessment.monitoring.history import PeriodResult, Watch, Watched
from fedgauge.assessment.monitoring.periods import Calendar, complete_until
from fedgauge.assessment.several import named, overall, scorecard_of
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.inputs.cases.reading import Data
from fedgauge.messages import Message
from fedgauge.metrics.intervals import confidence_of
from fedgauge.plans.options import Plan
from fedgauge.report.present import present_state
from fedgauge.report.text import records


class History(Reported):
    """What `monitor` found. In a notebook, it shows itself as the timeline.

    Attributes
    ----------
    present : dict
        How things stand now, with the keys state, since, headline, evidence and action.
    periods : list of dict
        In order, with the keys period, n, n_rows, n_labelled, labels, verdict, scorecard, reasons,
        reason_codes, account, groups, alerts, notices, checks and estimates. See docs/monitor.md.
    alerts : list of dict
        Those of all periods, each with its ``period``.
    checks : list of dict
        What was left out of the export as a whole.
    estimates : pandas.DataFrame
        The results table, with each row's period, verdict and alerts.
    plan : dict
        The options that were followed, as a plan file would give them.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.read_csv("patients.csv").assign(day=["2025-03-31", "2025-04-01"] * 200)
    >>> fedgauge.monitor("release", rows, date_column="day").to_html("history.html")
    """

    def __init__(self, watched: Sequence[Watched], checks: list[Message]) -> None:
        self._shown = watched, checks
        self.present: dict[str, str] = present_state(watched)
        self.periods: list[dict[str, Any]] = []
        rows: list[dict[str, Any]] = []
        about_rows: list[dict[str, str]] = []
        tasks = [each.task for each in watched]
        self.plan: dict[str, Any] = followed_plan(tasks)
        for of_each in zip(*(each.periods for each in watched), strict=True):
            self.periods.append(_described(list(zip(tasks, of_each, strict=True))))
            for period in of_each:
                of_period = table_rows(period.result)
                rows += of_period
                about_rows += [_about(period)] * len(of_period)
        table = table_from(rows)  # A table for each period would take longer than assessing it.
        by_period = {each["period"]: each.setdefault("estimates", []) for each in self.periods}
        for about, row in zip(about_rows, records(table), strict=True):
            by_period[about["period"]].append(row)
        self.alerts: list[dict[str, Any]] = [
            {"period": period["period"]} | alert
            for period in self.periods
            for alert in period["alerts"]
        ]
        self.checks: list[dict[str, Any]] = [check_as_dict(check) for check in checks]
        self.estimates: pd.DataFrame = pd.DataFrame(about_rows).join(table)

    def _page(self) -> str:
        from fedgauge.report.timeline import render

        with confidence_of(self.plan["confidence"]):
            return render(*self._shown)

    def __repr__(self) -> str:
        return f"<History of {len(self.periods)} periods, with {len(self.alerts)} alerts>"


def _described(parts: list[tuple[Task, PeriodResult]]) -> dict[str, Any]:
    """One period, of the model or of all its findings."""
    first = parts[0][1]
    wholes = [(task, period.result.whole) for task, period in parts]
    verdict, reasons = overall(wholes)
    described = {
        "period": first.period.name,
        "n": max(period.result.whole.n_patients for _, period in parts),
        "n_rows": len(first.period.rows),
        "n_labelled": max(period.n_labelled for _, period in parts),
        "labels": first.labels,
        "verdict": verdict,
        "scorecard": list(map(entry_as_dict, scorecard_of(wholes))),
        "account": account_of(wholes),
        "reasons": [reason.text for reason in reasons],
        "reason_codes": [reason.code for reason in reasons],
    }
    groups: dict[str, list[tuple[Task, Evaluation]]] = {}
    lists: dict[str, list[dict[str, Any]]] = {"alerts": [], "notices": [], "checks": []}
    for task, period in parts:
        finding = {"finding": task.name} if task.outcome.finding else {}
        for group in period.result.groups:
            groups.setdefault(group.name, []).append((task, group))
        for name, signals in (("alerts", period.alerts), ("notices", period.notices)):
            for signal in signals:
                message = named(signal.message, task) if finding else signal.message
                lists[name].append(signal_as_dict(replace(signal, message=message)) | finding)
        lists["checks"] += [check_as_dict(check) | finding for check in period.result.whole.checks]
    return described | {"groups": {name: overall(each)[0] for name, each in groups.items()}} | lists


def _about(period: PeriodResult) -> dict[str, str]:
    alerts = "; ".join(f"{alert.kind}: {alert.name}" for alert in period.alerts)
    return {"period": period.period.name, "verdict": period.result.whole.verdict, "alerts": alerts}


@command("monitor")
def monitor(release: str | PathLike[str], data: Data, *, plan: Plan) -> History:
    """Assess each period of a growing export, and alert to a broken feed or a worse model.

    It needs a `date_column`. The options that `assess` takes too hold for each period.

    Parameters
    ----------
    release : path
    data : path, URL or pandas.DataFrame
        A table of patients, or one that lists images.

    Returns
    -------
    History

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.read_csv("patients.csv").assign(day=["2025-03-31", "2025-04-01"] * 200)
    >>> history = fedgauge.monitor("release", rows, date_column="day")
    >>> [(period["period"], period["n"]) for period in history.periods]
    [('2025-03', 200), ('2025-04', 200)]
    """
    if plan.date_column is None:
        raise InputError("monitor needs each case's date. Name its column with --date-column.")
    require_report_path(plan, release, data)
    tasks = open_release(release, data, plan)
    calendar = Calendar.of(
        tasks[0].cases.table, plan.date_column, plan.date_format, plan.period, plan.as_of
    )
    tasks = with_labels(tasks, [period.rows for period in calendar.periods])
    ripe_until = complete_until(calendar.last_day, plan.outcome_delay)
    of_export = [*tasks[0].about_file(), *overruled(calendar.undated, plan.accept)]

    watched = []
    for task in tasks:
        _require_a_label_for_each_row(task)
        watch = Watch(task, plan.baseline, calendar.last_day, ripe_until)
        *earlier, latest = calendar.periods
        found = [watch.add(each) for each in earlier]
        # Rows that could not be read or dated may be of any period, and the latest is in use.
        found.append(watch.add(latest, of_export))
        watched.append(Watched(task, found))
    history = History(watched, of_export)
    if plan.report is not None:
        history.to_html(plan.report, force=plan.force)
    return history


def _require_a_label_for_each_row(task: Task) -> None:
    """A label for a patient's visit in one month must not be applied to their other visits."""
    if task.design is None or not task.design.is_shared.any():
        return
    line = task.cases.table.where(int(task.design.is_shared.argmax()))
    raise InputError(
        f"{task.cases.name}: the patient of {line} has several rows, and the sheet does not say "
        "which of them its label is for. Draw the sheet again with fedgauge sample."
    )

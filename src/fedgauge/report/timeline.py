"""The page of a site's history: its alerts, and each figure period by period."""

import math
from collections.abc import Sequence

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.history import PeriodResult, Watched
from fedgauge.assessment.monitoring.signals import Signal, Subject
from fedgauge.assessment.several import further_reasons, overall, scorecard_of
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import FLAGGED, OE_RATIO
from fedgauge.records import Json
from fedgauge.report import charts
from fedgauge.report.digits import figure
from fedgauge.report.present import present_state
from fedgauge.report.svg_chart import (
    BLUE,
    GREY,
    RED,
    Area,
    Axis,
    Chart,
    Dot,
    Line,
    horizontal,
    rectangle,
)
from fedgauge.report.templates import fill
from fedgauge.report.wording import capitalised

_LABELS = {
    "none": "none",
    "audit": "a drawn sample",
    "all": "all",
    "partial": "the others are missing",
    "unripe": "still coming in",
    "not_random": "some; not used",
}
_MOST_TICKS = 7
_MOST_LARGE_DOTS = 40


def render(watched: Sequence[Watched], checks: list[Message]) -> str:
    """Format each model's or finding's periods, and the `checks` of the whole export, as a page."""
    newest = [(each.task, each.periods[-1].result.whole) for each in watched]
    verdict, reasons = overall(newest)
    scorecard = scorecard_of(newest)
    return fill(
        "timeline.html",
        [each.task for each in watched],
        parts=[_shown(each, number) for number, each in enumerate(watched)],
        present=present_state(watched),
        verdict=verdict,
        scorecard=scorecard,
        several=len(watched) > 1,
        reasons=further_reasons(reasons, scorecard),
        last=watched[0].periods[-1],
        checks=checks,
        label_states=_LABELS,
        alert_heading=_heading,
    )


def _shown(watched: Watched, number: int) -> Json:
    periods = watched.periods
    task = watched.task
    usual = [*task.minimums, OE_RATIO.name]
    if task.cases.stays:
        usual += ["sensitivity", "alerts_per_100_days"]
    alerts = [alert for of_period in periods for alert in of_period.alerts]
    alerted = [subject for alert in alerts for subject in _subjects(alert, watched)]
    metrics = {metric.name: metric for metric in task.outcome.metrics}
    subjects = dict.fromkeys([*((name, "") for name in usual), *alerted, (FLAGGED.name, "")])
    drawn = [
        (name, _chart(watched, metrics[name], group)) for name, group in subjects if name in metrics
    ]
    return {
        "key": f"-{number + 1}" if number else "",
        "name": task.name,
        "periods": periods,
        "charts": [(name, chart) for name, chart in drawn if chart],
        "alerts": _episodes(
            [(of_period.period.name, a) for of_period in periods for a in of_period.alerts]
        ),
        "notices": _episodes(
            [(of_period.period.name, n) for of_period in periods for n in of_period.notices]
        ),
        "main": next(iter(task.minimums)),
    }


def _episodes(signals: list[tuple[str, Signal]]) -> list[Json]:
    """Each episode once, newest first: its latest wording, and the periods that raised it.

    A signal starts a new episode if it is about something that began after the last one was raised.
    """
    episodes: list[Json] = []
    latest: dict[Subject, Json] = {}
    for period, signal in signals:
        episode = latest.get(signal.subject)
        if episode is None or signal.since > episode["periods"][0]:
            episode = latest[signal.subject] = {"periods": []}
            episodes.append(episode)
        episode |= {"signal": signal, "since": signal.since}
        episode["periods"].append(period)
    return sorted(episodes, key=lambda episode: episode["periods"][-1], reverse=True)


def _heading(alert: Signal) -> str:
    """The kind of an alert, in words."""
    if alert.is_change:
        return "The model's performance has changed"
    if alert.kind != "feed":
        return "The model falls short"
    if alert.message.code == "not_judged":
        return "The model is not being judged"
    has_changed = alert.message.code in ("volume", "flagged")
    return "The feed has changed" if has_changed else "The feed is broken"


def _chart(watched: Watched, metric: Metric, group: str) -> Chart | None:
    """A metric in each period that could be judged, for one `group` or, if that is "", for all."""
    periods = watched.periods
    radius = 4 if len(periods) <= _MOST_LARGE_DOTS else 2
    bars, dots, areas = [], [], []
    for place, of_period in enumerate(periods):
        if any(
            alert.kind == "feed" or (metric.name, group) in _subjects(alert, watched)
            for alert in of_period.alerts
        ):  # a fault of the feed puts every figure in doubt
            areas.append(Area(rectangle(place - 0.5, place + 0.5), RED, "An alert is open"))
        found = _evaluation(of_period, group)
        row = found.best.get(metric.name) if found and found.can_be_judged else None
        if row and not math.isnan(row.estimate + row.future_low):
            bars.append(Line([(place, row.future_low), (place, row.future_high)], f"{BLUE}99"))
            hint = f"{of_period.period.name}: {figure(metric, row.estimate)}"
            is_estimated = not row.n_labelled and metric.about != "workload"
            dots.append(Dot(place, row.estimate, hint, radius=radius, is_hollow=is_estimated))
    if not dots:
        return None

    rules = []
    if wanted := watched.task.minimums.get(metric.name):
        limits = charts.limit_labels(wanted).items()
        rules = [Line(horizontal(limit), RED, label, is_dashed=True) for limit, label in limits]
    elif metric.name == OE_RATIO.name:
        rules = [Line(horizontal(1), GREY, "Ideal", is_dashed=True)]
    values = [y for line in (*bars, *rules) for _, y in line.points] + [dot.y for dot in dots]
    named = range(0, len(periods), math.ceil(len(periods) / _MOST_TICKS))
    where = " where {} is {}".format(*group.split("=", 1)) if group else ""
    return Chart(
        capitalised(metric.label) + where,
        Axis(-0.5, len(periods) - 0.5, {place: periods[place].period.name for place in named}),
        Axis.spanning(values, charts.tick_label(metric)),
        lines=[*rules, *bars],
        areas=areas,
        dots=dots,
        height=130,
    )


def _subjects(alert: Signal, watched: Watched) -> list[tuple[str, str]]:
    """Each metric and group behind an alert. A group that fails is judged by the minimums."""
    message = alert.message
    if message.metric:
        return [(message.metric, message.group)]
    is_judged = alert.kind == "performance"
    return [(name, message.group) for name in watched.task.minimums if is_judged]


def _evaluation(of_period: PeriodResult, group: str) -> Evaluation | None:
    if not group:
        return of_period.result.whole
    return next((each for each in of_period.result.groups if each.name == group), None)

"""The page of a site's history: its alerts, and each figure period by period."""

import math
from collections.abc import Sequence

from fedgauge.assessment.monitoring.history import PeriodResult, Watched
from fedgauge.assessment.monitoring.signals import Signal, Subject
from fedgauge.assessment.several import further_reasons, overall, scorecard_of
from fedgauge.messages import Message
from fedgauge.records import Json
from fedgauge.report.charts import round_ticks
from fedgauge.report.present import present_state
from fedgauge.report.templates import fill

_LABELS = {
    "none": "none",
    "audit": "a drawn sample",
    "all": "all",
    "partial": "the others are missing",
    "unripe": "still coming in",
    "not_random": "some; not used",
}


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
    )


def _shown(watched: Watched, number: int) -> Json:
    periods = watched.periods
    lines = {name: wanted.limits for name, wanted in watched.task.minimums.items()}
    lines.setdefault("oe_ratio", [1])
    if "alerts_per_100_days" in periods[-1].result.whole.best:
        lines = lines | {
            name: lines.get(name, []) for name in ("sensitivity", "alerts_per_100_days")
        }
    lines.setdefault("flagged", [])
    charts = [_chart(periods, metric, limits) for metric, limits in lines.items()]
    return {
        "key": f"-{number + 1}" if number else "",
        "finding": watched.task.outcome.finding,
        "periods": periods,
        "charts": [chart for chart in charts if chart],
        "alerts": _episodes(
            [(of_period.period.name, a) for of_period in periods for a in of_period.alerts]
        ),
        "notices": _episodes(
            [(of_period.period.name, n) for of_period in periods for n in of_period.notices]
        ),
        "main": next(iter(watched.task.minimums)),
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


def _chart(periods: list[PeriodResult], metric: str, lines: list[float]) -> Json | None:
    """One metric in each period that could be judged, with dashed `lines` at these values."""
    points: list[Json] = []
    for place, of_period in enumerate(periods):
        row = of_period.result.whole.best.get(metric)
        if (
            of_period.result.whole.can_be_judged
            and row
            and not math.isnan(row.estimate + row.future_low)
        ):
            points.append({"place": place, "row": row, "of_period": of_period})
    if not points:
        return None
    ends = [end for point in points for end in (point["row"].future_low, point["row"].future_high)]
    ticks = round_ticks([*ends, *lines])
    low, high = ticks[0], ticks[-1]
    step = 630 / len(periods)
    return {
        "metric": metric,
        "points": points,
        "lines": lines,
        "ticks": ticks,
        "step": step,
        "every": math.ceil(len(periods) / 8),
        "x": lambda place: round(55 + step * (place + 0.5), 1),
        "y": lambda value: round(150 - 140 * (value - low) / (high - low), 1),
    }

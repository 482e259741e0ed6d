"""The page of a site's history: its alerts, and each figure period by period."""

import math

from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.monitoring.history import PeriodFindings, Signal
from fedgauge.assessment.request import Request
from fedgauge.records import Json
from fedgauge.release.folder import Release
from fedgauge.report.templates import fill, round_ticks

_LABELS = {
    "none": "none",
    "audit": "a drawn sample",
    "all": "all",
    "unripe": "still coming in",
    "not_random": "some; not used",
}


def render(
    periods: list[PeriodFindings], request: Request, release: Release, checks: list[Check]
) -> str:
    metrics = dict.fromkeys([*request.minimum, "oe_ratio", "flagged"])
    charts = [_chart(periods, metric, request.minimum.get(metric)) for metric in metrics]
    return fill(
        "timeline.html",
        request,
        release,
        periods=periods,
        checks=checks,
        charts=[chart for chart in charts if chart],
        alerts=_episodes([(own.period.name, a) for own in periods for a in own.alerts]),
        notices=_episodes([(own.period.name, n) for own in periods for n in own.notices]),
        last=[own for own in periods if own.findings][-1],
        main=next(iter(request.minimum)),
        label_states=_LABELS,
    )


def _episodes(signals: list[tuple[str, Signal]]) -> list[Json]:
    """Each thing once, newest first: its latest wording, and the periods that raised it."""
    episodes: dict[tuple[str, str | None], Json] = {}
    for period, signal in signals:
        earlier = episodes.pop((signal.code, signal.column), {"periods": [], "since": signal.since})
        raised = {"signal": signal, "periods": [*earlier["periods"], period]}
        episodes[signal.code, signal.column] = earlier | raised
    return list(episodes.values())[::-1]


def _chart(periods: list[PeriodFindings], metric: str, minimum: float | None) -> Json | None:
    points: list[Json] = []
    for place, own in enumerate(periods):
        if own.findings and own.findings.whole.can_be_judged:
            row = {**own.findings.whole.basis.best, **own.findings.whole.forecasts}.get(metric)
            if row and not math.isnan(row.estimate + row.future_low):
                points.append({"place": place, "row": row, "own": own})
    if not points:
        return None
    line = 1 if metric == "oe_ratio" else minimum
    values = [v for point in points for v in (point["row"].future_low, point["row"].future_high)]
    ticks = round_ticks([*values, *filter(None, [line])])
    low, high, step = ticks[0], ticks[-1], 630 / len(periods)
    return {
        "metric": metric,
        "points": points,
        "line": line,
        "ticks": ticks,
        "step": step,
        "every": math.ceil(len(periods) / 8),
        "x": lambda place: round(55 + step * (place + 0.5), 1),
        "y": lambda value: round(150 - 140 * (value - low) / (high - low), 1),
    }

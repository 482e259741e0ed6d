"""The report for a site's board: one HTML page that needs no other file."""

import math
from collections.abc import Mapping, Sequence

from fedgauge.assessment.alert_details import AlertRow
from fedgauge.assessment.comparison import Comparison
from fedgauge.assessment.details import Details
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.result import Result
from fedgauge.assessment.scorecard import topic_of
from fedgauge.assessment.several import further_reasons, scorecard_of
from fedgauge.messages import Message, stated_threshold
from fedgauge.metrics.alerts import ALERT_RATE, LEAD_TIME, TRUE_ALERTS
from fedgauge.records import Json
from fedgauge.release.model_card import LIMITS
from fedgauge.report import charts
from fedgauge.report.templates import fill

_GROUP_STATES = {
    "too_few_cases": "too small to judge",
    "one_outcome": "every label is the same",
    "short_follow_up": "too little follow-up",
}
_METHODS = {
    "auto": "fedgauge's own estimate",
    "measured": "Measured on this site's labels",
    "ofa": "OFA (Cacciatore and others)",
    "full": "FedAgree (Serra and others)",
    "concordance": "Expected from the risks alone",
    "site_mean": "Average at other outside sites",
    "atc": "From the model's confidence (ATC)",
    "source": "As on the validation data",
}


_AT_THRESHOLD = (
    ("good", "are flagged and have the outcome"),
    ("warn", "are flagged but do not have it: false alarms"),
    ("bad", "have the outcome but are not flagged: missed"),
    ("calm", "are not flagged and do not have it"),
)


def render(
    parts: Sequence[Result],
    verdict: str,
    reasons: Sequence[Message],
    comparison: Comparison,
) -> str:
    """Format what was found of each model or finding, with its `details`, as one page."""
    tasks = [part.task for part in parts]
    cautions = dict.fromkeys(text for task in tasks for text in task.card.cautions)
    scorecard = scorecard_of([(part.task, part.whole) for part in parts])
    return fill(
        "page.html",
        tasks,
        parts=[_shown(part, number) for number, part in enumerate(parts)],
        several=len(parts) > 1 or tasks[0].outcome.finding is not None,
        verdict=verdict,
        scorecard=scorecard,
        reasons=further_reasons(reasons, scorecard),
        by_group=_by_group(parts),
        comparison=comparison,
        group_states=_GROUP_STATES,
        limits=[*cautions, *(LIMITS if tasks[0].release else LIMITS[1:])],
    )


def _by_group(parts: Sequence[Result]) -> dict[str, list[Evaluation | None]]:
    """For each group, each model's evaluation in it."""
    named = [{group.name: group for group in part.groups} for part in parts]
    return {name: [each.get(name) for each in named] for groups in named for name in groups}


def _shown(part: Result, number: int) -> Json:
    """All that the templates need of one model or finding."""
    task = part.task
    whole = part.whole
    details = whole.details
    assert details is not None
    best = whole.best
    metrics = task.outcome.metrics
    headline = best[metrics[0].name]
    bins = details.calibration.bins if details.calibration else []
    main = [m for m in metrics if m.needs != "risk" or m.name in task.minimums]
    stays = task.cases.stays
    return {
        "key": f"-{number + 1}" if number else "",  # which keeps the sections' ids apart
        "task": task,
        "f": part,
        "details": details,
        "differences": part.differences,
        "charts": [
            charts.against_minimum(best[name], wanted, task)
            for name, wanted in task.minimums.items()
            if not math.isnan(best[name].estimate + best[name].future_low)
        ],
        "main_metrics": [metric.name for metric in main],
        "thousand": [] if stays else _per_thousand({m: row.estimate for m, row in best.items()}),
        "steps": _alert_steps(part) if stays else _slider_steps(details),
        "run_up": stays
        and details.run_up
        and charts.run_up(details.run_up, stays.window, details.threshold or 0),
        "threshold_counts": (
            task.outputs.has_threshold
            and any(topic_of(wanted.metric) == "usefulness" for wanted in task.minimums.values())
        )
        or task.stated_threshold is not None,
        "scales": {metric.name: metric.scale for metric in metrics},
        "outlook": details.class_mix
        and charts.class_mix(details.class_mix, task.outcome.class_names),
        "calibration_ticks": charts.round_ticks([0, *(max(b.high, b.expected) for b in bins)]),
        "curve": details.decision_curve and charts.decision_curve(details.decision_curve),
        "survival": details.risk_groups and charts.survival(details.risk_groups),
        "agreement": details.agreement_line and charts.agreement(details.agreement_line),
        "headline": headline.metric,
        "methods": [
            (_METHODS[row.estimator], row)
            for row in whole.estimates
            if (row.model, row.metric) == (headline.model, headline.metric)
            and row.estimator in _METHODS
            and not task.model
        ],
    }


def _per_thousand(values: Mapping[str, float]) -> list[Json]:
    """Counts that add up to 1,000, or none if the estimates that they need are undefined."""
    kinds: Sequence[tuple[str, str]]
    if "flagged" in values:
        counts = _counts_at_threshold(values)
        kinds = _AT_THRESHOLD
    else:
        right = values["accuracy"]
        counts = [] if math.isnan(right) else [round(1000 * right), 1000 - round(1000 * right)]
        kinds = (("good", "are given the right class"), ("bad", "are given a wrong class"))
    return [
        {"tone": tone, "count": count, "text": text}
        for (tone, text), count in zip(kinds, counts, strict=False)
    ]


def _counts_at_threshold(values: Mapping[str, float]) -> list[int]:
    """Of 1,000 cases, the numbers in the order of `_AT_THRESHOLD`, or none if they are unknown."""
    if math.isnan(values["flagged"]):
        return []
    flagged = round(1000 * values["flagged"])
    caught = flagged * values["ppv"] if flagged else 0
    cleared = (1000 - flagged) * values["npv"] if flagged < 1000 else 0
    if math.isnan(caught + cleared):
        return []
    return [round(caught), flagged - round(caught), 1000 - flagged - round(cleared), round(cleared)]


def _alert_steps(part: Result) -> list[Json]:
    """The same as `_slider_steps` for an early-warning score, in the order of alerts.html."""
    details = part.whole.details
    assert details is not None
    events = int(part.task.labels.classes.sum())
    in_percent = part.task.plan.score_scale == "percent"
    steps = []
    for row in details.thresholds:
        assert isinstance(row, AlertRow)
        caught = round(events * row.sensitivity) if events else 0
        figures = [LEAD_TIME.format(row.lead_time), ALERT_RATE.format(row.alerts_per_100_days)]
        steps.append(
            {
                "name": stated_threshold(row.threshold, percent=in_percent),
                "counts": [caught, events - caught, *figures, TRUE_ALERTS.format(1 - row.ppv)],
                "row": row,
                "is_chosen": row.threshold == details.threshold,
            }
        )
    return steps


def _slider_steps(details: Details) -> list[Json]:
    """Each threshold's name, counts and row, and whether it is the one that the verdict is for."""
    is_a_score = details.score_threshold not in (None, details.threshold)
    chosen = details.score_threshold if is_a_score else details.threshold
    return [
        {
            "name": stated_threshold(row.threshold, percent=not is_a_score),
            "counts": counts,
            "row": row,
            "is_chosen": row.threshold == chosen,
        }
        for row in details.thresholds
        if (counts := _counts_at_threshold(dict(row)))
    ]

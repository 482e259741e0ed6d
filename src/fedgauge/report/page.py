"""The report for a site's board: one HTML page that needs no other file."""

import math
from collections.abc import Sequence

from fedgauge.assessment.comparison import Comparison
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.result import Result
from fedgauge.assessment.scorecard import topic_of
from fedgauge.assessment.several import WORST_FIRST, further_reasons, scorecard_of
from fedgauge.messages import Message
from fedgauge.records import Json
from fedgauge.release.model_card import LIMITS
from fedgauge.report import charts, wording
from fedgauge.report.slider import Slider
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
_MOST_IN_FULL = 12  # of more models or findings, the others get no chart and no thresholds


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
    worst_first = sorted(range(len(parts)), key=lambda number: _rank(parts[number].whole))
    in_full = worst_first[:_MOST_IN_FULL]
    order = worst_first if tasks[0].outcome.finding else range(len(parts))
    bases = {wording.basis(part.whole) for part in parts}
    lacks_labels = any(not part.whole.n_labelled for part in parts)
    return fill(
        "page.html",
        tasks,
        parts=[_shown(parts[number], number, number in in_full) for number in order],
        basis=bases.pop() if len(bases) == 1 else None,
        several=len(parts) > 1 or tasks[0].outcome.finding is not None,
        verdict=verdict,
        scorecard=scorecard,
        reasons=further_reasons(reasons, scorecard),
        by_group=_by_group(parts),
        comparison=comparison,
        group_states=_GROUP_STATES,
        limits=[*cautions, *(LIMITS if lacks_labels else LIMITS[1:])],
    )


def _rank(found: Evaluation) -> tuple[int, bool]:
    """Sorts the least favourable first: by verdict, and then by whether anything else fails."""
    return WORST_FIRST.index(found.verdict), not wording.other_failures(found.scorecard)


def _by_group(parts: Sequence[Result]) -> dict[str, list[Evaluation | None]]:
    """For each group, each model's evaluation in it."""
    named = [{group.name: group for group in part.groups} for part in parts]
    return {name: [each.get(name) for each in named] for groups in named for name in groups}


def _shown(part: Result, number: int, in_full: bool) -> Json:
    """All that the templates need of one model or finding."""
    task = part.task
    whole = part.whole
    details = whole.details
    assert details is not None
    metrics = task.outcome.metrics
    headline = whole.best[metrics[0].name]
    return {
        "key": f"-{number + 1}" if number else "",  # which keeps the sections' ids apart
        "in_full": in_full,
        "task": task,
        "f": part,
        "details": details,
        "charts": _charts(part) if in_full else {},
        "main_metrics": [m.name for m in metrics if m.needs != "risk" or m.name in task.minimums],
        "slider": Slider(part, details),
        "threshold_counts": (
            task.outputs.has_threshold
            and any(topic_of(wanted.metric) == "usefulness" for wanted in task.minimums.values())
        )
        or task.stated_threshold is not None,
        "scales": {metric.name: metric.scale for metric in metrics},
        "headline": headline,
        "methods": [
            (_METHODS[row.estimator], row)
            for row in whole.estimates
            if (row.model, row.metric) == (headline.model, headline.metric)
            and row.estimator in _METHODS
            and not (task.model or math.isnan(row.estimate))
        ],
    }


def _charts(part: Result) -> Json:
    """Each chart that the data support, by name."""
    task, best, details = part.task, part.whole.best, part.whole.details
    assert details is not None
    threshold = details.threshold or 0
    found: Json = {
        "minimums": [
            charts.against_minimum(best[name], wanted, task)
            for name, wanted in task.minimums.items()
            if not math.isnan(best[name].estimate + best[name].future_low)
        ]
    }
    if details.calibration:
        found["calibration"] = charts.calibration(details.calibration)
    if details.decision_curve:
        found["decision_curve"] = charts.decision_curve(details.decision_curve, threshold)
    if details.class_mix and details.class_mix.by_share:
        found["class_mix"] = charts.class_mix(details.class_mix, task.outcome.class_names)
    if details.risk_groups:
        unit = getattr(task.outcome, "unit", None) or "time"
        found["survival"] = charts.survival(details.risk_groups, unit)
    if details.run_up and task.cases.stays:
        window, in_percent = task.cases.stays.window, task.plan.score_scale == "percent"
        found["run_up"] = charts.run_up(details.run_up, window, threshold, in_percent)
    if details.agreement_line:
        found["agreement"] = charts.agreement(details.agreement_line)
    return found

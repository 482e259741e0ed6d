"""The report for a network of hospitals: one HTML page to sign."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from fedgauge.assessment.network.summary import Summary
from fedgauge.assessment.network.verdict import NetworkVerdict
from fedgauge.assessment.scorecard import Entry
from fedgauge.messages import Message
from fedgauge.metrics.intervals import confidence
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import (
    CALIBRATION_SLOPE,
    NET_BENEFIT,
    OE_RATIO,
    SENSITIVITY,
    SPECIFICITY,
)
from fedgauge.release.model_card import LIMITS
from fedgauge.report import wording
from fedgauge.report.forest import Line, forest_plot
from fedgauge.report.templates import environment

_HEADLINES = {
    "suitable": "The model meets the minimum across these hospitals",
    "partly_suitable": "The model meets the minimum overall, but fails in some hospitals or groups",
    "unsuitable": "The model falls short across these hospitals",
    "collect_labels": "Cannot tell yet: some hospitals need labels",
    "collect_cases": "Cannot tell yet: more patients or hospitals are needed",
    "check_data": "Cannot tell: some hospitals' data look broken",
}
_NEXT_STEPS = {
    "suitable": (
        "This supports a supervised trial at the hospitals where it is suitable. The others should "
        "check their own outcomes as they go."
    ),
    "partly_suitable": "Do not use the model where it fails, and tell its maker.",
    "unsuitable": (
        "Do not adopt the model for the network as it is, and tell its maker. A hospital where it "
        "is suitable may decide for itself."
    ),
    "collect_labels": "Ask those hospitals to find their outcomes, or to label a random sample.",
    "collect_cases": "Ask for more patients or hospitals. Each hospital's own verdict stands.",
    "check_data": "Ask those hospitals to correct their exports, and to summarise them again.",
}
_IDEALS = {OE_RATIO.name: 1.0, CALIBRATION_SLOPE.name: 1.0, NET_BENEFIT.name: 0.0}
_ALWAYS_PLOTTED = (*_IDEALS, SENSITIVITY.name, SPECIFICITY.name)
_MOST_IN_FULL = 3  # of more models or findings, only what has a minimum is plotted


def render(
    summaries: Sequence[Summary],
    judged: Sequence[NetworkVerdict],
    verdict: str,
    scorecard: Sequence[Entry],
    checks: Sequence[tuple[str, Message]],
) -> str:
    """Format a network's result. `judged` has each model or finding, and `checks` their sites."""
    in_full = len(judged) <= _MOST_IN_FULL
    terms = summaries[0].terms
    return (
        environment()
        .get_template("network.html")
        .render(
            summaries=summaries,
            parts=[(each, _plots(each, in_full)) for each in judged],
            several=len(judged) > 1,
            verdict=verdict,
            headline=_HEADLINES[verdict],
            next_step=_NEXT_STEPS[verdict],
            scorecard=scorecard,
            checks=[(site, check) for site, check in checks if check.is_problem or check.accepted],
            n_noisy=sum(not summary.exact for summary in summaries),
            terms=terms,
            how_often=wording.how_often(confidence()),
            limits=LIMITS[1:],
        )
    )


def _plots(judged: NetworkVerdict, in_full: bool) -> list[tuple[Metric, Markup]]:
    whole = judged.model.whole
    marks = {wanted.metric.name: wanted.limits for wanted in judged.model.minimums}
    names = [*marks]
    if in_full:
        names += [*list(whole.pooled)[:1], *_ALWAYS_PLOTTED]
    marks = {name: [ideal] for name, ideal in _IDEALS.items()} | marks
    plots = []
    for name in dict.fromkeys(filter(whole.pooled.__contains__, names)):
        lines = [
            Line(
                site,
                figure.estimate,
                figure.future_low,
                figure.future_high,
                is_estimated=not cohort.n_labelled,
                has_failed=any(failure.metric == name for failure in cohort.failures),
            )
            for site, cohort in whole.sites.items()
            if (figure := cohort.figures.get(name))
        ]
        if any(not math.isnan(line.value) for line in lines):
            metric = whole.metrics[name]
            plots.append(
                (metric, forest_plot(metric, lines, whole.pooled[name], marks.get(name, [])))
            )
    return plots

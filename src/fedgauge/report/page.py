"""The report for a site's board: one HTML page that needs no other file."""

import math
from collections.abc import Mapping

from fedgauge.assessment.checks.check import Difference
from fedgauge.assessment.findings import Findings
from fedgauge.assessment.request import Request
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.records import Json
from fedgauge.release.folder import Release
from fedgauge.release.model_card import LIMITS
from fedgauge.report import charts
from fedgauge.report.templates import fill

HEADLINES = {
    "suitable": "The model is expected to meet the minimum here",
    "unsuitable": "The model is expected to fall short here",
    "collect_labels": "Cannot tell yet: some cases need labels",
    "collect_cases": "Cannot tell yet: more cases are needed",
    "check_data": "Cannot tell: the data look broken",
}
_NEXT_STEPS = {
    "suitable": (
        "This supports a supervised trial. Keep checking outcomes once the model is in use."
    ),
    "unsuitable": "Do not use the model here as it is. Tell its maker, who may retrain it.",
    "collect_labels": "Ask a clinician to label a random sample of cases, then assess again.",
    "collect_cases": "Export a longer period, with outcomes if you have them, and assess again.",
    "check_data": "Have the export corrected, then assess again. Do not rely on the figures below.",
}
_WHAT_WOULD_CHANGE = {
    "suitable": "Outcomes that fall short of the estimate, or other patients, equipment or coding.",
    "unsuitable": "A better model, another minimum or threshold, or labels that show otherwise.",
    "collect_labels": "Labels for a random sample of these cases.",
    "collect_cases": "More cases, best with their outcomes.",
    "check_data": "A corrected export, or your word (--accept) that the data are right.",
}
_GROUP_STATES = {"too_few_cases": "too small to judge", "one_outcome": "every label is the same"}
_METHODS = {
    "auto": "fedgauge's own estimate",
    "measured": "Measured on this site's labels",
    "ofa": "OFA (Cacciatore and others)",
    "full": "FedAgree (Serra and others)",
    "concordance": "Expected from the risks alone",
    "site_mean": "Average at other outside sites",
    "atc": "From the model's confidence (ATC)",
    "source": "As at its source",
}


def render(
    findings: Findings, request: Request, release: Release, differences: list[Difference]
) -> str:
    """Format the findings of one assessment, which must have their `details`, as a page."""
    whole = findings.whole
    details = whole.details
    assert details is not None
    best = whole.best
    metrics = request.outcome.metrics
    headline = metrics[0].name
    bins = details.calibration.bins if details.calibration else []
    names = request.outcome.class_names
    return fill(
        "page.html",
        request,
        release,
        f=findings,
        details=details,
        headlines=HEADLINES,
        next_step=_NEXT_STEPS[whole.verdict],
        what_would_change=_WHAT_WOULD_CHANGE[whole.verdict],
        too_few=not whole.can_be_judged,
        charts=[
            charts.against_minimum(best[name], wanted, request)
            for name, wanted in request.minimums.items()
            if not math.isnan(best[name].estimate + best[name].future_low)
        ],
        main_metrics=[m.name for m in metrics if m.label_free or m.name in request.minimums],
        thousand=_per_thousand(best),
        outlook=details.class_mix and charts.class_mix(details.class_mix, names),
        calibration_ticks=charts.round_ticks([0, *(max(own.high, own.expected) for own in bins)]),
        curve=details.decision_curve and charts.decision_curve(details.decision_curve),
        differences=differences,
        group_states=_GROUP_STATES,
        headline=headline,
        methods=[
            (_METHODS[row.estimator], row)
            for row in whole.estimates
            if row.model == GLOBAL and row.metric == headline and row.estimator in _METHODS
        ],
        limits=[*request.card.cautions, *LIMITS],
    )


def _per_thousand(best: Mapping[str, Estimate]) -> list[Json]:
    """Counts that add up to 1,000, or none if the estimates that they need are undefined."""
    value = {name: row.estimate for name, row in best.items()}
    parts = []
    if "flagged" in value:
        flagged = round(1000 * value["flagged"])
        caught = flagged and flagged * value["ppv"]
        cleared = (1000 - flagged) and (1000 - flagged) * value["npv"]
        if not math.isnan(caught + cleared):
            missed = 1000 - flagged - round(cleared)
            parts = [
                ("good", round(caught), "are flagged and have the outcome"),
                ("warn", flagged - round(caught), "are flagged but do not have it: false alarms"),
                ("bad", missed, "have the outcome but are not flagged: missed"),
                ("calm", round(cleared), "are not flagged and do not have it"),
            ]
    elif not math.isnan(value["accuracy"]):
        right = round(1000 * value["accuracy"])
        parts = [
            ("good", right, "are given the right class"),
            ("bad", 1000 - right, "are given a wrong class"),
        ]
    return [{"tone": tone, "count": count, "text": text} for tone, count, text in parts]

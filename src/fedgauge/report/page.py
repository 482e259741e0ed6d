"""The report for a site's board: one HTML page that needs no other file."""

import math
from datetime import date
from importlib import resources

import jinja2

from fedgauge.assessment.checks.check import Difference
from fedgauge.assessment.findings import Findings
from fedgauge.estimators.results import GLOBAL
from fedgauge.records import Json
from fedgauge.release.folder import Release
from fedgauge.release.model_card import LIMITS
from fedgauge.version import __version__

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
    "unsuitable": "Do not use the model here as it is. Tell the federation, which may retrain it.",
    "collect_labels": "Have the cases that fedgauge sample draws labelled, then assess again.",
    "collect_cases": "Export a longer period, with outcomes if you have them, and assess again.",
    "check_data": "Have the export corrected, then assess again. Do not rely on the figures below.",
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
    "source": "As in the federation",
}


def render(findings: Findings, release: Release, differences: list[Difference]) -> str:
    request, metrics = findings.request, findings.request.metrics
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(
        shown=lambda metric, value: metrics[metric].format(value),
        name_of=lambda metric: metrics[metric].label[0].upper() + metrics[metric].label[1:],
        known=lambda value: not math.isnan(value),
    )
    template = environment.from_string(
        (resources.files(__package__) / "page.html").read_text("utf-8")
    )
    whole, main = findings.whole, next(iter(request.minimum))
    rows = [row for row in whole.rows if row["model"] == GLOBAL]
    headline = "auc" if request.card.track == "ehr" else "accuracy"
    return template.render(
        f=findings,
        unit="patients" if request.card.track == "ehr" else "images",
        headlines=HEADLINES,
        next_step=_NEXT_STEPS[whole.verdict],
        request=request,
        too_few=whole.reasons[0].code in _GROUP_STATES,
        group_states=_GROUP_STATES,
        release=release,
        differences=differences,
        main=main,
        charts=[
            _chart(findings, metric)
            for metric in request.minimum
            if not math.isnan(whole.basis.best[metric].estimate)
        ],
        truth={row["metric"]: row["truth"] for row in rows if not math.isnan(row["truth"])},
        thousand=_per_thousand(findings),
        headline=headline,
        methods=[
            (_METHODS[r["estimator"]], r)
            for r in rows
            if r["metric"] == headline and r["estimator"] in _METHODS
        ],
        limits=[*request.card.cautions, *LIMITS],
        version=__version__,
        today=date.today().isoformat(),
    )


def _chart(findings: Findings, metric: str) -> Json:
    """The interval, the minimum and other sites' measured values, on one axis."""
    row, minimum = findings.whole.basis.best[metric], findings.request.minimum[metric]
    measured = [(site, site.measured.get(metric, math.nan)) for site in findings.request.card.sites]
    sites = [
        (s, value)
        for s, value in measured
        if not math.isnan(value) and (s.federated or s.name != findings.request.options.site)
    ]
    values = [row.future_low, row.future_high, minimum, *(value for _, value in sites)]
    low = max(math.floor(min(values) * 10 - 0.1), 0)
    high = min(math.ceil(max(values) * 10 + 0.1), 10)
    strips = [
        (label, [(site.name, value) for site, value in sites if site.federated == federated])
        for label, federated in (("Federation's sites", True), ("Other outside sites", False))
    ]
    return {
        "row": row,
        "minimum": minimum,
        "strips": [strip for strip in strips if strip[1]],
        "ticks": [tick / 10 for tick in range(low, high + 1)],
        "x": lambda value: round(150 + 520 * (10 * value - low) / (high - low), 1),
    }


def _per_thousand(findings: Findings) -> list[Json]:
    """Counts that add up to 1,000."""
    best = findings.whole.basis.best
    if findings.request.card.track == "images":
        if math.isnan(best["accuracy"].estimate):
            return []
        right = round(1000 * best["accuracy"].estimate)
        parts = [
            ("good", right, "are given the right class"),
            ("bad", 1000 - right, "are given a wrong class"),
        ]
    else:
        flagged = round(1000 * best["flagged"].estimate)
        caught = round(flagged * best["ppv"].estimate) if flagged else 0
        cleared = round((1000 - flagged) * best["npv"].estimate) if flagged < 1000 else 0
        parts = [
            ("good", caught, "are flagged and have the outcome"),
            ("warn", flagged - caught, "are flagged but do not have it: false alarms"),
            ("bad", 1000 - flagged - cleared, "have the outcome but are not flagged: missed"),
            ("calm", cleared, "are not flagged and do not have it"),
        ]
    return [{"tone": tone, "count": count, "text": text} for tone, count, text in parts]

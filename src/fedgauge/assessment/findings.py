"""Assessing a site: from its scores and the source summary to estimates and a verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.assessment.audit_sample import NEARLY_ALL
from fedgauge.assessment.calibration import CalibrationCurve
from fedgauge.assessment.checks.check import Check, DataChecks, worst_first
from fedgauge.assessment.checks.site import checks_by_group
from fedgauge.assessment.classifier import ClassEvaluation
from fedgauge.assessment.evaluation import Basis, Evaluation, Requirement
from fedgauge.assessment.request import Request
from fedgauge.assessment.risk import RiskEvaluation
from fedgauge.assessment.verdict import Verdict, decide
from fedgauge.errors import Notice
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.measured import measured_estimates
from fedgauge.estimators.results import GLOBAL, Estimate, results_table
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.metrics.definitions import measure
from fedgauge.records import Json
from fedgauge.scores import ALL, ClassScores, RiskScores, Rows, Scores


@dataclass(frozen=True)
class Group:
    """The whole site, or a subgroup that is named COLUMN=VALUE."""

    name: str
    verdict: Verdict
    reasons: list[Notice]
    basis: Basis
    rows: list[Json]


@dataclass(frozen=True)
class Findings:
    request: Request
    whole: Group
    groups: list[Group]
    checks: list[Check]
    calibration: CalibrationCurve | None
    threshold: float | None

    def table(self) -> pd.DataFrame:
        card, parts = self.request.card, [self.whole, *self.groups]
        shared = {"site": self.whole.name, "seed": card.seed, "simulated": card.simulated}
        table = results_table(row | shared | {"n": p.basis.n} for p in parts for row in p.rows)
        if self.groups:
            names = ["", *(group.name for group in self.groups)]
            table["group"] = np.repeat(names, [len(part.rows) for part in parts])
        return table


def assess_scores(
    scores: Scores, summary: RiskSummary | ClassSummary, request: Request, data_checks: DataChecks
) -> Findings:
    """Check, estimate and give a verdict, for the whole site and for each group."""
    evaluation: Evaluation
    options, labels, threshold = request.options, request.labels, None
    if isinstance(scores, RiskScores) and isinstance(summary, RiskSummary):
        stated, min_cell = options.threshold is not None, request.card.min_cell
        evaluation = RiskEvaluation(scores, summary, request.prior, options.site, min_cell, stated)
        threshold = scores.threshold
    else:
        assert isinstance(scores, ClassScores) and isinstance(summary, ClassSummary)
        evaluation = ClassEvaluation(scores, summary, request.prior, request.cases.class_names)
    basis, estimates = _estimate(evaluation, request, ALL)
    auto = {row.metric: row for row in estimates if (row.estimator, row.model) == ("auto", GLOBAL)}
    checks = checks_by_group(data_checks, request.groups, options.accepted)
    checks = worst_first([*checks, *evaluation.checks(auto), *request.cautions])
    name = options.site or request.cases.name.partition(".")[0]
    whole = _judge(evaluation, request, name, checks, basis, estimates + evaluation.published())
    groups = []
    for name, rows in request.groups.items():
        own = [check for check in checks if check.group in ("", name)]
        groups.append(_judge(evaluation, request, name, own, *_estimate(evaluation, request, rows)))
    whole.reasons.extend(_remarks(evaluation, request, whole, groups, checks))
    calibration = None if labels is None else CalibrationCurve.of(*evaluation.forecasts(labels))
    if calibration is not None and whole.verdict != "check_data":
        whole.reasons.extend(calibration.warnings())
    return Findings(request, whole, groups, checks, calibration, threshold)


def _estimate(evaluation: Evaluation, request: Request, rows: Rows) -> tuple[Basis, list[Estimate]]:
    """A sample of labels joins `auto`. Complete labels leave it be, and add `measured`."""
    labels = (np.full(len(request.cases), -1) if request.labels is None else request.labels)[rows]
    complete = bool((labels >= 0).mean() >= NEARLY_ALL)
    estimates = evaluation.auto(rows, None if complete else labels)
    for model in dict.fromkeys(row.model for row in estimates) if complete else ():
        decisions = evaluation.decisions[model].cases(rows)
        estimates += measured_estimates(evaluation.metrics, decisions, labels, model)
    best = {row.metric: row for row in estimates if row.model == GLOBAL}
    alone = measure(evaluation.metrics, evaluation.decisions[GLOBAL].cases(rows), labels)
    return Basis(rows, best, labels, complete, alone), estimates


def _judge(
    evaluation: Evaluation,
    request: Request,
    name: str,
    checks: list[Check],
    basis: Basis,
    estimates: list[Estimate],
) -> Group:
    minimums = [Requirement(request.metrics[m], least) for m, least in request.minimum.items()]
    verdict, reasons = decide(evaluation, basis, minimums, checks)
    truth, n, known = {GLOBAL: basis.labels_alone}, basis.n, len(basis.known)
    for model in {row.model for row in estimates} - {GLOBAL}:
        decisions = evaluation.decisions[model].cases(basis.rows)
        truth[model] = measure(evaluation.metrics, decisions, basis.labels)
    overruled = ", ".join(dict.fromkeys(check.kind for check in checks if check.accepted))
    notes = {
        "untrustworthy": "untrustworthy: the data checks found a problem"
        * (verdict == "check_data"),
        "accepted": overruled and f"the user overruled the check {overruled}",
        "too_small": f"too small to judge: {n} cases" * (reasons[0].code == "too_few_cases"),
        "one_outcome": "every label is the same" * (reasons[0].code == "one_outcome"),
        "partial_truth": f"truth is measured on {known} of {n} cases" * (0 < known < n),
        "positive_class": f"the positive class is {request.positive}" * bool(request.positive),
    }
    table = [
        row.noting(**notes).row() | {"truth": truth[row.model].get(row.metric, math.nan)}
        for row in sorted(estimates, key=lambda row: row.model != GLOBAL)
    ]
    return Group(name, verdict, reasons, basis, table)


def _remarks(
    evaluation: Evaluation, request: Request, whole: Group, groups: list[Group], checks: list[Check]
) -> Iterator[Notice]:
    for check in checks:
        if check.accepted:
            yield Notice(
                "accepted", f"The user overruled this check ({check.kind}): {check.message}"
            )
        elif check.kind == "prior":
            yield Notice("prior_contradicted", check.message)
    if whole.verdict != "check_data" and not evaluation.too_few(whole.basis):
        if any("contradicted" in row.notes for row in whole.basis.best.values()):
            text = "The labels disagree with what was expected without them, and count for more."
            yield Notice("contradicted", text)
        yield from evaluation.remarks(whole.basis)
    for code, opening, names in (
        (
            "group_unsuitable",
            "The model is unsuitable",
            [g.name for g in groups if g.verdict == "unsuitable"],
        ),
        (
            "one_outcome",
            "Every label is the same",
            [g.name for g in groups if g.reasons[0].code == "one_outcome"],
        ),
    ):
        if names:
            yield Notice(
                code, f"{opening} where {', '.join(n.replace('=', ' is ', 1) for n in names)}."
            )
    if request.positive:
        yield Notice("positive_class", f'The positive class is "{request.positive}".')
    if request.card.simulated:
        text = "This release was trained on simulated data. It is not for use on patients."
        yield Notice("simulated", text)

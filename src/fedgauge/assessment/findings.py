"""Assessing a site: from its scores and the source summary to estimates and a verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.assessment.audit_sample import NEARLY_ALL
from fedgauge.assessment.calibration import CalibrationCurve
from fedgauge.assessment.checks.check import Check, worst_first
from fedgauge.assessment.classifier import ClassEvaluation
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.request import Request
from fedgauge.assessment.risk import RiskEvaluation
from fedgauge.assessment.verdict import Verdict, decide
from fedgauge.errors import Notice
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.results import GLOBAL, Estimate, results_table
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.records import Json
from fedgauge.scores import ALL, ClassScores, RiskScores, Rows, Scores


@dataclass(frozen=True)
class Group:
    """The whole site or one subgroup. `best` are the rows that the verdict rests on."""

    name: str
    n: int
    verdict: Verdict
    reasons: list[Notice]
    best: dict[str, Estimate]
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
        table = results_table(row | shared | {"n": part.n} for part in parts for row in part.rows)
        if by := self.request.options.group_by:
            names = ["", *(f"{by}={group.name}" for group in self.groups)]
            table["group"] = np.repeat(names, [len(part.rows) for part in parts])
        return table


def assess_scores(
    scores: Scores, summary: RiskSummary | ClassSummary, request: Request, checks: list[Check]
) -> Findings:
    """Estimate, and give a verdict, for the whole site and for each group."""
    evaluation: Evaluation
    site, labels, threshold = request.options.site, request.labels, None
    if isinstance(scores, RiskScores) and isinstance(summary, RiskSummary):
        evaluation = RiskEvaluation(scores, summary, request.prior, site, request.card.min_cell)
        threshold = scores.threshold
    else:
        assert isinstance(scores, ClassScores) and isinstance(summary, ClassSummary)
        evaluation = ClassEvaluation(scores, summary, request.prior, request.cases.class_names)
    checks = worst_first([*checks, *request.cautions])
    whole = _group(evaluation, request, checks, site or request.cases.name.partition(".")[0], ALL)
    groups = [_group(evaluation, request, checks, *item) for item in request.groups.items()]
    whole.reasons.extend(_remarks(evaluation, request, whole, groups))
    calibration = None if labels is None else CalibrationCurve.of(*evaluation.forecasts(labels))
    if calibration is not None and whole.verdict != "check_data":
        whole.reasons.extend(calibration.warnings())
    return Findings(request, whole, groups, checks, calibration, threshold)


def _group(
    evaluation: Evaluation, request: Request, checks: list[Check], name: str, rows: Rows
) -> Group:
    """A sample of labels joins `auto`. Complete labels leave it be, and add `measured`."""
    given = np.full(len(request.cases), -1) if request.labels is None else request.labels
    labels = given[rows]
    n, known = len(labels), int((labels >= 0).sum())
    estimates = informed = evaluation.auto(rows, labels if known else None)
    if known and (given >= 0).mean() >= NEARLY_ALL:
        measured = [
            r.model_copy(update={"estimator": "measured"}) for r in informed if r.n_labelled
        ]
        estimates = evaluation.auto(rows, None) + measured
    best = {row.metric: row for row in informed if row.model == GLOBAL}
    too_few = evaluation.too_few(n, best)
    minimums = [(request.metrics[metric], least) for metric, least in request.minimum.items()]
    verdict, reasons = decide(best, minimums, checks, too_few, evaluation.label_worth, n - known)
    truth = evaluation.measure(rows, labels) if known else {}
    notes = {
        "untrustworthy": "untrustworthy: the data checks found a problem"
        * (verdict == "check_data"),
        "too_small": f"too small to judge: {n} cases" * bool(too_few),
        "partial_truth": f"truth is measured on {known} of {n} cases" * (0 < known < n),
    }
    estimates = estimates + (evaluation.published() if rows is ALL else [])
    table = [
        row.noting(**notes).row() | {"truth": truth.get(row.model, {}).get(row.metric, math.nan)}
        for row in sorted(estimates, key=lambda row: row.model != GLOBAL)
    ]
    return Group(name, n, verdict, reasons, best, table)


def _remarks(
    evaluation: Evaluation, request: Request, whole: Group, groups: list[Group]
) -> Iterator[Notice]:
    rows = whole.best.values()
    if whole.verdict not in ("check_data", "collect_cases"):
        if any("contradicted" in row.notes for row in rows):
            text = "The labels disagree with what was expected without them, and count for more."
            yield Notice("contradicted", text)
        if any("no_outside_sites" in row.notes for row in rows):
            text = "This release was never tested at an outside site, so its intervals are wide."
            yield Notice("no_outside_sites", text)
        uninformed = request.prior is None and not any(row.n_labelled for row in rows)
        if uninformed and (advice := evaluation.prior_advice(whole.best)):
            yield Notice("state_prior", advice)
    if failing := ", ".join(group.name for group in groups if group.verdict == "unsuitable"):
        text = f"The model is unsuitable where {request.options.group_by} is {failing}."
        yield Notice("group_unsuitable", text)
    if request.card.simulated:
        text = "This release was trained on simulated data. It is not for use on patients."
        yield Notice("simulated", text)

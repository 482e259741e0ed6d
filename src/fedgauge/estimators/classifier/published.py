"""The published estimators of accuracy, for every evaluated model at one site."""

from collections.abc import Sequence

import numpy as np

from fedgauge.estimators.classifier import confidence
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.classifier.fedagree import (
    AgreementEstimator,
    Agreements,
    Rule,
    strategies_for,
)
from fedgauge.estimators.classifier.outputs import ClassScores, Lineage, softmax
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.regression import Line
from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray

CONFIDENCE = ("ac", "doc", "atc", "cot", "cott")


def baseline_estimates(
    reference: Reference, target: ClassScores, class_prior: FloatArray | None = None
) -> list[Estimate]:
    """`source` and the confidence estimators. COT deals labels by the prior, else as on ID."""

    def row(name: str, value: float = np.nan, note: str = "") -> Estimate:
        return Estimate(
            estimator=name, metric="accuracy", model=reference.model, estimate=value, note=note
        )

    accuracy, fitted = reference.accuracy[reference.index], reference.calibration
    if fitted is None or not target.has_logits:
        missing = [row(name, note="needs logits or probabilities") for name in CONFIDENCE]
        return [row("source", accuracy), *missing]
    logits = target.logits(reference.index)
    sure = softmax(logits).max(axis=1).mean()
    scaled = logits / fitted.temperature
    shares = reference.class_shares if class_prior is None else class_prior
    assumed = "assumes the " + ("validation class mix" if class_prior is None else "stated prior")
    transported = confidence.transported_probability(softmax(scaled), shares)
    return [
        row("source", accuracy),
        row("ac", sure),
        row("doc", float(np.clip(accuracy + sure - fitted.confidence, 0, 1))),
        row("atc", fitted.atc.share_above(confidence.top_log_odds(scaled))),
        row("cot", float(transported.mean()), assumed),
        row("cott", fitted.cott.share_above(transported), assumed),
    ]


def agreements_at(reference: Reference, ood_agreement: FloatArray, ood_n: int) -> Agreements:
    return Agreements(reference.agreement, ood_agreement, reference.accuracy, reference.n, ood_n)


def site_agreement(target: ClassScores) -> FloatArray:
    return np.asarray(agreement_counts(target.preds) / target.n)


def agreement_estimates(
    references: Sequence[Reference],
    lineage: Lineage,
    ood_agreement: FloatArray,
    ood_n: int,
    rule: Rule = "paper",
) -> list[tuple[Estimate, Line]]:
    """The six strategies and ALine, each with the line that it fitted."""
    results, estimator, previous = [], None, None
    for reference in references:
        if estimator is None or previous is None or not _same_cases(previous, reference):
            agreements = agreements_at(reference, ood_agreement, ood_n)
            estimator = AgreementEstimator(agreements, lineage, rule)
        previous = reference
        for name in strategies_for(lineage, reference.index):
            results.append(estimator.estimate(name, reference.model, reference.index))
    return results


def _same_cases(one: Reference, other: Reference) -> bool:
    same = np.array_equal(one.accuracy, other.accuracy)
    return one.n == other.n and same and np.array_equal(one.agreement, other.agreement)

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
from fedgauge.estimators.classifier.lineage import Lineage
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.regression import Line
from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, softmax

CONFIDENCE = ("ac", "doc", "atc", "cot", "cott")


def baseline_estimates(
    reference: Reference, target: ClassScores, class_prior: FloatArray | None = None
) -> list[Estimate]:
    """Estimate one model's accuracy with `source`, `ac`, `doc`, `atc`, `cot` and `cott`.

    Parameters
    ----------
    reference : Reference
        The model on its validation cases.
    class_prior : ndarray of shape (n_classes,), optional
        The shares in which COT assigns labels. By default those of the validation cases.

    References
    ----------
    Guillory et al. (2021) for DoC, Garg et al. (2022) for ATC, and Lu et al. (2023) for COT.
    """

    def row(name: str, value: float = np.nan, **notes: str) -> Estimate:
        model = reference.model
        return Estimate(estimator=name, metric="accuracy", model=model, estimate=value, notes=notes)

    accuracy, fitted = reference.accuracy[reference.index], reference.calibration
    if fitted is None or not target.has_logits:
        missing = [row(name, no_logits="needs logits or probabilities") for name in CONFIDENCE]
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
        row("cot", float(transported.mean()), class_mix=assumed),
        row("cott", fitted.cott.share_above(transported), class_mix=assumed),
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
    """Estimate accuracy with FedAgree's six strategies and ALine, for each model evaluated.

    Parameters
    ----------
    ood_agreement : ndarray of shape (n_checkpoints, n_checkpoints)
        The share of the site's `ood_n` cases on which each pair agrees.

    Returns
    -------
    list of (Estimate, Line)
        Each estimate, with the line that it was read from.

    References
    ----------
    Serra, Werner and Buettner, Table 1 and Eqs. 3 to 5; Baek et al. (2022).
    """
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

"""The published label-free estimators of accuracy, run for each evaluated model at one site."""

from collections.abc import Sequence

import numpy as np
from scipy import special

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
from fedgauge.scores import ClassScores

CONFIDENCE = ("ac", "doc", "atc", "cot", "cott")  # the estimators that need logits


def baseline_estimates(
    reference: Reference, target: ClassScores, class_prior: FloatArray | None = None
) -> list[Estimate]:
    """Estimate one model's accuracy from its confidence at the target site.

    Parameters
    ----------
    reference : Reference
        The model's summary on the validation set.
    target : ClassScores
        The checkpoints' scores at the target site.
    class_prior : ndarray of shape (n_classes,), optional
        The class distribution that COT assumes. The default is that of the validation set.

    Returns
    -------
    list of Estimate
        `source` (the validation accuracy), `ac` (average confidence), `doc` (difference of
        confidences), `atc` (average thresholded confidence), `cot` (confidence optimal transport)
        and `cott` (thresholded COT). Without logits, all but `source` are NaN, with a note.

    References
    ----------
    Guillory et al. (2021) for DoC, Garg et al. (2022) for ATC, and Lu et al. (2023) for COT.
    """

    def row(name: str, value: float = np.nan, **notes: str) -> Estimate:
        return Estimate(
            estimator=name, metric="accuracy", model=reference.model, estimate=value, notes=notes
        )

    id_accuracy = reference.accuracy[reference.index]
    calibration = reference.calibration
    if calibration is None or not target.has_logits:
        undefined = [row(name, no_logits="needs logits or probabilities") for name in CONFIDENCE]
        return [row("source", id_accuracy), *undefined]

    if class_prior is None:
        class_shares = reference.class_shares
        assumption = "assumes the validation class mix"
    else:
        class_shares = class_prior
        assumption = "assumes the stated prior"

    logits = target.logits(reference.index)
    mean_confidence = special.softmax(logits, axis=-1).max(axis=1).mean()
    scaled_logits = logits / calibration.temperature
    scaled_probs = special.softmax(scaled_logits, axis=-1)
    transported = confidence.transported_probability(scaled_probs, class_shares)
    return [
        row("source", id_accuracy),
        row("ac", mean_confidence),
        row("doc", float(np.clip(id_accuracy + mean_confidence - calibration.confidence, 0, 1))),
        row("atc", calibration.atc.share_above(confidence.top_log_odds(scaled_logits))),
        row("cot", float(transported.mean()), class_mix=assumption),
        row("cott", calibration.cott.share_above(transported), class_mix=assumption),
    ]


def agreements_at(reference: Reference, ood_agreement: FloatArray, ood_n: int) -> Agreements:
    """Join a validation summary with the agreement matrix of a target site of `ood_n` cases."""
    return Agreements(
        id_agreement=reference.agreement,
        ood_agreement=ood_agreement,
        id_accuracy=reference.accuracy,
        id_n=reference.n,
        ood_n=ood_n,
    )


def site_agreement(target: ClassScores) -> FloatArray:
    """Return the proportion of a site's cases on which each pair of checkpoints agrees."""
    return np.asarray(agreement_counts(target.preds) / target.n)


def agreement_estimates(
    references: Sequence[Reference],
    lineage: Lineage,
    ood_agreement: FloatArray,
    ood_n: int,
    rule: Rule = "paper",
) -> list[tuple[Estimate, Line]]:
    """Estimate each evaluated model's accuracy with FedAgree's six strategies and with ALine.

    Parameters
    ----------
    references : sequence of Reference
        The validation summary of each evaluated model.
    lineage : Lineage
        The client and round of each checkpoint.
    ood_agreement : ndarray of shape (n_checkpoints, n_checkpoints)
        The target site's agreement matrix, from `site_agreement`.
    ood_n : int
        The number of cases at the target site.
    rule : Rule
        The prediction rule. By default each strategy uses its published one.

    Returns
    -------
    list of (Estimate, Line)
        Each estimate, with its agreement line.

    References
    ----------
    Serra, Werner and Buettner, Table 1 and Eqs. 3 to 5; Baek et al. (2022).
    """
    results = []
    for position, reference in enumerate(references):
        # Models that share a validation set share an estimator, and so reuse its fitted lines.
        if position == 0 or not _same_validation_set(references[position - 1], reference):
            agreements = agreements_at(reference, ood_agreement, ood_n)
            estimator = AgreementEstimator(agreements, lineage, rule)
        for name in strategies_for(lineage, reference.index):
            results.append(estimator.estimate(name, reference.model, reference.index))
    return results


def _same_validation_set(one: Reference, other: Reference) -> bool:
    return (
        one.n == other.n
        and np.array_equal(one.accuracy, other.accuracy)
        and np.array_equal(one.agreement, other.agreement)
    )

"""The published estimators of a classifier's accuracy, in the form that the registry runs."""

from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.fedagree import ALINE, STRATEGIES, strategies_for
from fedgauge.estimators.classifier.source import ClassSummary, Reference
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.target import Target
from fedgauge.scores import ClassScores

AGREEMENT = (*STRATEGIES, *ALINE)
BASELINES = ("source", *published.CONFIDENCE)


def agreement(target: Target, summary: ClassSummary) -> list[Estimate]:
    """FedAgree's strategies and ALine. They need every checkpoint, which a release may not hold."""
    scores = target.scores
    assert isinstance(scores, ClassScores)
    lineage = summary.lineage
    references = _references(summary)
    if len(summary.held) == len(lineage.client):
        shares = published.site_agreement(scores)
        fits = published.agreement_estimates(references, lineage, shares, scores.n, summary.rule)
        return [row for row, _ in fits]
    why = f"the release holds only {len(summary.held)} of {len(lineage.client)} checkpoints"
    return [
        Estimate(estimator=name, metric="accuracy", model=reference.model).noting(trimmed=why)
        for reference in references
        for name in strategies_for(lineage, reference.index)
    ]


def baselines(target: Target, summary: ClassSummary) -> list[Estimate]:
    """The validation accuracy, and the estimators that read a model's confidence."""
    assert isinstance(target.scores, ClassScores)
    return [
        row
        for reference in _references(summary)
        for row in published.baseline_estimates(reference, target.scores, target.prior)
    ]


def _references(summary: ClassSummary) -> list[Reference]:
    return [reference for reference in summary.references if reference.index in summary.held]

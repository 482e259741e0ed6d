"""Evaluating a classifier's scores."""

import numpy as np

from fedgauge.assessment.evaluation import FEWEST_CASES
from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.auto import auto_estimates
from fedgauge.estimators.classifier.fedagree import strategies_for
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.metrics.definitions import class_metrics, measure, recall_name
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ALL, ClassScores, Rows

_NARROW = 0.12  # an interval of accuracy that a stated class mix is not worth asking for


class ClassEvaluation:
    def __init__(
        self,
        scores: ClassScores,
        summary: ClassSummary,
        prior: FloatArray | None,
        class_names: list[str],
    ) -> None:
        self.scores, self.summary, self.prior, self.classes = scores, summary, prior, class_names
        self.evaluated = {m: i for m, i in summary.lineage.evaluated().items() if i in summary.held}

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        ensemble, scores = self.summary.committee, self.scores.cases(rows)
        whole, only_global = (self.evaluated, self.prior), ({GLOBAL: self.evaluated[GLOBAL]}, None)
        models, prior = whole if rows is ALL else only_global
        return auto_estimates(ensemble, scores, models, self.classes, prior, audit)[0]

    def published(self) -> list[Estimate]:
        summary, scores, lineage = self.summary, self.scores, self.summary.lineage
        references = [r for r in summary.references if r.model in self.evaluated]
        if len(summary.held) == len(lineage.client):
            shares = published.site_agreement(scores)
            fits = published.agreement_estimates(
                references, lineage, shares, scores.n, summary.rule
            )
            rows = [row for row, _ in fits]
        else:
            why = f"the release holds only {len(summary.held)} of {len(lineage.client)} checkpoints"
            rows = [
                Estimate(estimator=name, metric="accuracy", model=r.model).noting(trimmed=why)
                for r in references
                for name in strategies_for(lineage, r.index)
            ]
        baselines = (published.baseline_estimates(r, scores, self.prior) for r in references)
        return rows + [row for own in baselines for row in own]

    def measure(self, rows: Rows, labels: IntArray) -> dict[str, dict[str, float]]:
        metrics = class_metrics(self.classes, self.scores.has_logits)
        return {
            model: measure(metrics, self.scores.decisions(index).cases(rows), labels)
            for model, index in self.evaluated.items()
        }

    def too_few(self, n: int, auto: dict[str, Estimate]) -> str | None:
        if n >= FEWEST_CASES:
            return None
        return (
            f"There are too few images to say anything: {n}. Collect at least {FEWEST_CASES}, and "
            "ideally several hundred."
        )

    def label_worth(self, metric: str) -> float:
        counts = self.summary.committee.class_counts
        shares = np.maximum(counts / counts.sum() if self.prior is None else self.prior, 0.005)
        worth = {recall_name(name): share for name, share in zip(self.classes, shares, strict=True)}
        return float((worth | {"accuracy": 1}).get(metric, len(shares) ** 2 / (1 / shares).sum()))

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        probs = self.summary.probabilities(self.scores.logits(self.evaluated[GLOBAL]))[labels >= 0]
        return probs.max(axis=1), (probs.argmax(axis=1) == labels[labels >= 0]).astype(int)

    def prior_advice(self, auto: dict[str, Estimate]) -> str:
        if auto["accuracy"].high - auto["accuracy"].low < _NARROW:
            return ""
        return (
            "Stating how common each class is here (--class-prior), even roughly, would narrow the "
            "interval."
        )

"""Evaluating a classifier's scores."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.class_mix import MixOutlook
from fedgauge.assessment.evaluation import FEWEST_CASES, Basis, Requirement
from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.auto import SiteReading
from fedgauge.estimators.classifier.fedagree import strategies_for
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.messages import Message
from fedgauge.metrics.definitions import ACCURACY, BALANCED_ACCURACY, OperatingPoint, recall_name
from fedgauge.metrics.forecasts import Forecasts
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ALL, ClassScores, Rows

_NARROW = 0.12  # an interval of accuracy that a stated class mix is not worth asking for
_GUESS_WORTH = 5  # the labels that a guess at the class mix counts as
_PRIOR_GAP = 0.25  # the share of images that a stated class mix would put in another class


class ClassEvaluation:
    def __init__(
        self,
        scores: ClassScores,
        summary: ClassSummary,
        prior: FloatArray | None,
        class_names: list[str],
        point: OperatingPoint | None = None,
    ) -> None:
        self.point, self.positive = point, point.positive if point else None
        self.scores, self.summary, self.prior, self.classes = scores, summary, prior, class_names
        self.evaluated = {m: i for m, i in summary.lineage.evaluated().items() if i in summary.held}
        self.reading = SiteReading(summary.committee, scores, class_names, prior, point)
        self.metrics = self.reading.metrics
        self.decisions = {model: scores.decisions(i) for model, i in self.evaluated.items()}
        self.probs = summary.probabilities(scores.logits(self.evaluated[GLOBAL]))

    @cached_property
    def best_guess(self) -> FloatArray:
        """At each case's class. The model's own probabilities are no guide on novel images."""
        candidates = self.reading.candidates(GLOBAL, self.decisions[GLOBAL])
        return self.reading.probabilities(candidates["accuracy"])

    def class_mix(self, basis: Basis) -> FloatArray:
        counts = np.bincount(basis.known, minlength=len(self.classes))
        if basis.complete:
            return counts / counts.sum()
        if self.prior is not None and basis.rows is ALL:
            return self.prior
        guess = _GUESS_WORTH * self.best_guess[basis.rows].mean(axis=0)
        return np.asarray((counts + guess) / (counts.sum() + _GUESS_WORTH))

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        if rows is ALL:
            return self.reading.estimates(self.evaluated, audit)
        part = replace(self.reading, target=self.scores.cases(rows), prior=None)
        return part.estimates({GLOBAL: self.evaluated[GLOBAL]}, audit)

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

    def too_few(self, basis: Basis) -> Message | None:
        if basis.n < FEWEST_CASES:
            advice = f"Collect at least {FEWEST_CASES}, and ideally several hundred."
            return Message(
                "too_few_cases", f"There are too few images to say anything: {basis.n}. {advice}"
            )
        if len(known := basis.known) < FEWEST_CASES or known.min() < known.max():
            return None
        return Message(
            "one_outcome",
            f'All {len(known):,} labelled images are "{self.classes[known[0]]}", and the model '
            f"calls {basis.labels_alone['accuracy']:.0%} of them so. Nothing shows whether it "
            "tells the classes apart: more cases are needed, with the other classes among them.",
        )

    def rivals(self, basis: Basis, minimum: Mapping[str, float]) -> Iterator[Requirement | Message]:
        shares = self.class_mix(basis)
        called = np.unique(self.decisions[GLOBAL].predicted[basis.rows])
        if len(called) == 1 and len(np.unique(basis.known)) > 1:
            name = self.classes[called[0]]
            text = f'The model calls every image "{name}", so always naming {name} does as well.'
            yield Message("no_better_than_constant", f"{text} Its recall of any other class is 0.")
        commonest = f"always naming {self.classes[shares.argmax()]}"
        yield Requirement(BALANCED_ACCURACY, 1 / max(int(np.count_nonzero(shares)), 2), commonest)
        if "accuracy" in minimum and basis.best["accuracy"].estimate <= shares.max():
            yield Requirement(ACCURACY, shares.max(), f"{commonest}, if accuracy is what counts")

    def doubt(self, basis: Basis) -> Message | None:
        notes = basis.best["accuracy"].notes
        if len(basis.known) or "stated_prior" in notes or "novel" not in notes:
            return None
        return Message(
            "labels_needed",
            "But these images look new to the model, so their class mix is a guess, and the range "
            "rests on it. State the mix, or label 50 or more drawn cases.",
        )

    def outlook(self, basis: Basis) -> MixOutlook | None:
        """Where the unknown class mix leaves the interval wide."""
        accuracy = basis.best["accuracy"]
        if self.prior is None and not len(basis.known) and accuracy.high - accuracy.low >= _NARROW:
            return MixOutlook(self.reading, self.evaluated[GLOBAL], accuracy, self.class_mix(basis))
        return None

    def remarks(self, basis: Basis) -> Iterator[Message]:
        if outlook := self.outlook(basis):
            now, *others = (f"{100 * width:.0f} {known}" for known, width in outlook.widths.items())
            flag = "--class-prior" if self.point is None else "--prevalence"
            why = "These images look new, and a new look cannot be told from a new class mix. "
            yield Message(
                "state_prior",
                f"{why * ('novel' in outlook.free.notes)}The range of accuracy is {now.split()[0]} "
                f"points wide. It would be about {', '.join(others)}. State the mix with {flag}, "
                "even roughly, or label the cases that fedgauge sample draws.",
            )

    def checks(self, auto: Mapping[str, Estimate]) -> Iterator[Check]:
        if "novel" in auto["accuracy"].notes:
            message = "To the model, these images look unlike those that it was validated on."
            yield Check(kind="unfamiliar", severity="caution", message=message)
        expected = self.probs.mean(axis=0)
        if self.prior is not None and np.abs(self.prior - expected).sum() / 2 > _PRIOR_GAP:
            c = int(np.abs(self.prior - expected).argmax())
            message = (
                f'The stated share of "{self.classes[c]}", {self.prior[c]:.0%}, is far from the '
                f"{expected[c]:.0%} that the model sees here. Either that figure is wrong, or the "
                "model misreads these images. The estimates rest on the stated figure."
            )
            yield Check(kind="prior", severity="caution", message=message)

    def label_worth(self, metric: str) -> float:
        counts = self.summary.committee.class_counts
        shares = np.maximum(counts / counts.sum() if self.prior is None else self.prior, 0.005)
        worth = {recall_name(name): share for name, share in zip(self.classes, shares, strict=True)}
        if self.point is not None:
            flagged = np.clip(self.point.flagged(self.decisions[GLOBAL]).mean(), 0.005, 0.995)
            ill = shares[self.point.positive]
            worth |= {
                "sensitivity": ill,
                "specificity": 1 - ill,
                "ppv": flagged,
                "npv": 1 - flagged,
            }
        return float((worth | {"accuracy": 1}).get(metric, len(shares) ** 2 / (1 / shares).sum()))

    def risks(self) -> Forecasts | None:
        if self.point is None:
            return None
        logs, c = np.log(np.maximum(self.probs, 1e-300)), self.point.positive
        return Forecasts(logs[:, c] - logs[:, 1 - c], self.point.threshold)

    def outcomes(self, labels: IntArray) -> IntArray:
        return np.where(labels < 0, -1, labels == self.positive)

    def expected_outcomes(self) -> list[FloatArray]:
        return []  # at a new site a network's probabilities are no guide to it

    def elsewhere(self, metric: str) -> list[float]:
        return []

    def probabilities(self) -> FloatArray:
        return self.probs

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        probs = self.probs[labels >= 0]
        if self.positive is not None:
            return probs[:, self.positive], self.outcomes(labels)[labels >= 0]
        return probs.max(axis=1), (probs.argmax(axis=1) == labels[labels >= 0]).astype(int)

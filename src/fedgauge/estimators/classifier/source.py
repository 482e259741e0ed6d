"""The source summary: what a classifier's estimators know about the labelled validation set.

It is built in two steps, from aggregates only. Each site sends `SourceCounts`, from whose sum the
coordinator fits each model's temperature. Each site then sends `SourceScores` at that temperature.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy import special

from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.estimators.bins import ScoreBins
from fedgauge.estimators.classifier import confidence
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.classifier.confidence import ScoreThreshold
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.fedagree import Rule
from fedgauge.estimators.classifier.lineage import MOST_CHECKPOINTS, Lineage
from fedgauge.estimators.results import GLOBAL
from fedgauge.patients import Patients
from fedgauge.records import Counts, Floats, IntArray, Record
from fedgauge.scores import ClassScores


@declares(
    "Over the validation images: the number in each class, how often the checkpoints are right "
    "and agree, and their total confidence and loss."
)
class SourceCounts(Record):
    """Sums over a validation set.

    Attributes
    ----------
    class_counts : ndarray of shape (n_classes,)
        The number of cases in each true class.
    agreements : ndarray of shape (n_checkpoints, n_checkpoints)
        The number of cases on which each pair of checkpoints agrees.
    hits : ndarray of shape (n_checkpoints,)
        The number of cases that each checkpoint classifies correctly.
    confidence : dict of float
        For each evaluated model, the sum of its top probabilities. It is empty without logits.
    losses : dict of ndarray of shape (n_temperatures,)
        For each evaluated model, its total log loss at each temperature. It is also empty then.
    """

    class_counts: Counts
    agreements: Counts
    hits: Counts
    confidence: dict[str, float]
    losses: dict[str, Floats]

    @classmethod
    def of(cls, outputs: ClassScores, labels: IntArray, models: Mapping[str, int]) -> Self:
        """Summarise one site. `models` maps each evaluated model's name to its checkpoint index."""
        confidence_sums = {}
        losses = {}
        if outputs.has_logits:
            for model, index in models.items():
                logits = outputs.logits(index)
                confidence_sums[model] = float(special.softmax(logits, axis=-1).max(axis=1).sum())
                losses[model] = confidence.temperature_losses(logits, labels)
        return cls(
            class_counts=np.bincount(labels, minlength=outputs.classes),
            agreements=agreement_counts(outputs.preds),
            hits=np.array([np.count_nonzero(preds == labels) for preds in outputs.preds]),
            confidence=confidence_sums,
            losses=losses,
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Add the sites' counts. Only the models that every site evaluated are kept."""
        shared = [model for model in parts[0].losses if all(model in p.losses for p in parts)]
        return cls(
            class_counts=np.sum([part.class_counts for part in parts], axis=0),
            agreements=np.sum([part.agreements for part in parts], axis=0),
            hits=np.sum([part.hits for part in parts], axis=0),
            confidence={model: sum(part.confidence[model] for part in parts) for model in shared},
            losses={model: np.sum([p.losses[model] for p in parts], axis=0) for model in shared},
        )

    @property
    def n(self) -> int:
        """The number of validation cases."""
        return int(self.class_counts.sum())

    def temperature(self, model: str) -> float:
        """Return the temperature that minimises the named model's log loss."""
        return confidence.best_temperature(self.losses[model])


@declares("The models' confidence on the validation images.")
class SourceScores(Record):
    """One model's confidence scores on one site's validation set, after temperature scaling.

    Attributes
    ----------
    top : ScoreBins
        The log odds of the predicted class, for ATC.
    transported : ScoreBins
        The probability of the label that optimal transport assigns, for COTT.
    """

    top: ScoreBins
    transported: ScoreBins

    @classmethod
    def of(cls, scaled_logits: np.ndarray, labels: IntArray, min_cell: int) -> Self:
        """Summarise (n_cases, n_classes) logits, in bins of at least `min_cell` cases."""
        class_shares = np.bincount(labels, minlength=scaled_logits.shape[1]) / len(labels)
        probs = special.softmax(scaled_logits, axis=-1)
        transported = confidence.transported_probability(probs, class_shares)
        return cls(
            top=ScoreBins.of(confidence.top_log_odds(scaled_logits), min_cell),
            transported=ScoreBins.of(transported, min_cell),
        )


@declares("Each model's mean confidence and temperature.")
class Calibration(Record):
    """What the confidence estimators learn about one model from the validation set.

    Attributes
    ----------
    confidence : float
        The mean top probability, before temperature scaling.
    temperature : float
        The divisor of the logits that minimises the log loss.
    atc, cott : ScoreThreshold
        The thresholds at which these two estimators reproduce the validation accuracy.
    """

    confidence: float
    temperature: float
    atc: ScoreThreshold
    cott: ScoreThreshold


@declares(
    "The validation set's size and class distribution, and the checkpoints' accuracy and "
    "agreement on it.",
    no_small_cell("n"),
)
class Reference(Record):
    """The in-distribution reference of one evaluated model.

    A client's model is summarised on that client's validation set, and the global model on the
    validation sets of all clients.

    Attributes
    ----------
    model, index
        The model's name, and the index of its checkpoint.
    n : int
        The number of validation cases.
    class_shares : ndarray of shape (n_classes,)
        Their class distribution.
    agreement : ndarray of shape (n_checkpoints, n_checkpoints)
        The proportion of them on which each pair of checkpoints agrees. It is empty in a release
        that does not hold every checkpoint.
    accuracy : ndarray of shape (n_checkpoints,)
        Every checkpoint's accuracy on them.
    calibration : Calibration or None
        None if only the predicted classes are known.
    """

    model: str
    index: int
    n: int
    class_shares: Floats
    agreement: Floats
    accuracy: Floats
    calibration: Calibration | None

    @classmethod
    def of(
        cls, model: str, index: int, counts: SourceCounts, scores: Sequence[SourceScores]
    ) -> Self:
        """Build it from the total `counts`, and from each site's `scores` if there are logits."""
        calibration = None
        if scores:
            n_correct = int(counts.hits[index])
            top = np.concatenate([site.top.spread() for site in scores])
            transported = np.concatenate([site.transported.spread() for site in scores])
            calibration = Calibration(
                confidence=counts.confidence[model] / counts.n,
                temperature=counts.temperature(model),
                atc=ScoreThreshold.passing(top, n_correct),
                cott=ScoreThreshold.passing(transported, n_correct),
            )
        return cls(
            model=model,
            index=index,
            n=counts.n,
            class_shares=counts.class_counts / counts.n,
            agreement=counts.agreements / counts.n,
            accuracy=counts.hits / counts.n,
            calibration=calibration,
        )


def references_of(
    lineage: Lineage,
    outputs: ClassScores,
    labels: IntArray,
    owners: IntArray | None = None,
    min_cell: int = 1,
) -> list[Reference]:
    """Each evaluated model's reference, from validation cases that are all in one place.

    If `owners` gives each case's client, each client's model is judged on its own cases.
    """
    evaluated = lineage.evaluated()
    clients = [model for model in evaluated if owners is not None and model != GLOBAL]
    subsets = [([model], np.flatnonzero(owners == int(model))) for model in clients]
    others = [model for model in evaluated if model not in clients]
    if others:
        subsets.append((others, np.arange(outputs.n)))

    references = []
    for models, rows in subsets:
        subset = outputs.cases(rows)
        counts = SourceCounts.of(subset, labels[rows], {m: evaluated[m] for m in models})
        for model in models:
            scores = []
            if subset.has_logits:
                scaled = subset.logits(evaluated[model]) / counts.temperature(model)
                scores.append(SourceScores.of(scaled, labels[rows], min_cell))
            references.append(Reference.of(model, evaluated[model], counts, scores))
    return references


def temperatures_of(references: Sequence[Reference]) -> dict[int, float]:
    """Map the checkpoint index of each calibrated model to its temperature."""
    return {r.index: r.calibration.temperature for r in references if r.calibration}


class ClassSummary(Record):
    """A classifier's source summary: all that its estimators need besides a site's scores.

    Attributes
    ----------
    rule : Rule
        The prediction rule of the agreement estimators.
    lineage : Lineage
        The client and round of each checkpoint.
    references : list of Reference
        One for each evaluated model, for the published estimators.
    committee : Ensemble
        The ensemble that `auto` uses. Releases store it under this name.
    """

    rule: Rule
    lineage: Lineage
    references: list[Reference]
    committee: Ensemble

    @classmethod
    def of_cases(
        cls,
        lineage: Lineage,
        outputs: ClassScores,
        labels: IntArray,
        owners: IntArray | None = None,
        min_cell: int = 1,
        patients: Patients | None = None,
    ) -> "ClassSummary":
        """Summarise a validation set that is all in one place, as a federation would its own.

        The arguments are those of `references_of`, and each case's patient.
        """
        cell = cases_per_cell(patients or Patients(len(labels)), min_cell)
        references = references_of(lineage, outputs, labels, owners, cell)
        members = lineage.ensemble(MOST_CHECKPOINTS)
        committee = Ensemble.from_cases(
            outputs, labels, members, lineage.evaluated(), min_cell, patients
        )
        return ClassSummary(
            rule="paper", lineage=lineage, references=references, committee=committee
        )

    @property
    def held(self) -> list[int]:
        """The indices of the checkpoints that are available to score a site's cases."""
        return list(range(len(self.lineage.client)))

    def for_scores(self, scores: ClassScores) -> "ClassSummary":
        """The summary that applies to a target's `scores`, which may lack an optional part."""
        return self

"""The later checkpoints as one ensemble, and how it behaves on the validation cases.

`auto` reads the ensemble's probabilities in place of labels. As for the published estimators,
sites first send `EnsembleCounts`, and then `EnsembleScores` under the scaling fitted on those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.estimators.classifier.confidence import (
    TEMPERATURES,
    best_temperature,
    temperature_losses,
)
from fedgauge.metrics.disclosure import pooled_classes
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record
from fedgauge.scores import ClassScores, softmax


@dataclass(frozen=True)
class EnsembleOutput:
    """What the ensemble makes of each case."""

    logits: FloatArray  # the members' mean; from predicted classes alone, the log of their votes
    traits: FloatArray  # how much they disagree, and how large and how scattered their logits are
    unanimous: bool  # the members are in effect one model

    @classmethod
    def of(cls, outputs: ClassScores, members: IntArray) -> Self:
        votes, cases = np.zeros((outputs.n, outputs.classes)), np.arange(outputs.n)
        for member in members:
            votes[cases, outputs.preds[member]] += 1
        dissent = 1 - ((votes / len(members)) ** 2).sum(axis=1)
        if not outputs.has_logits:
            return cls(np.log(votes + 1 / outputs.classes), dissent[:, None], not dissent.any())
        total, squares = np.zeros((2, *votes.shape))
        for member in members:
            centred = outputs.logits(member)
            centred -= centred.mean(axis=1, keepdims=True)
            total, squares = total + centred, squares + centred**2
        mean = total / len(members)
        scatter = np.sqrt(np.maximum(squares / len(members) - mean**2, 0)).mean(axis=1)
        size = mean.std(axis=1)
        same = not dissent.any() and scatter.max() <= 1e-6 * size.max()
        return cls(mean, np.column_stack([dissent, size, scatter]), same)


class Scaling(Record):
    """A temperature and a bias for each class, which calibrate the ensemble."""

    temperature: float
    bias: Floats

    def logits(self, output: EnsembleOutput) -> FloatArray:
        return np.asarray(output.logits / self.temperature + self.bias)

    def signature(self, output: EnsembleOutput) -> FloatArray:
        """The numbers by which a case is compared with the validation cases of each class."""
        probs = softmax(self.logits(output))
        return np.column_stack([probs, probs.max(axis=1), output.traits])


class EnsembleCounts(Record):
    class_counts: Counts
    losses: Floats  # at each temperature of the grid
    expected: Floats  # the class counts that the ensemble expects, at each

    @classmethod
    def of(cls, output: EnsembleOutput, labels: IntArray) -> Self:
        return cls(
            class_counts=np.bincount(labels, minlength=output.logits.shape[1]),
            losses=temperature_losses(output.logits, labels),
            expected=np.array([softmax(output.logits / t).sum(axis=0) for t in TEMPERATURES]),
        )


def fit_scaling(parts: Sequence[EnsembleCounts]) -> Scaling:
    """The temperature is held at 1/4 or more: without errors to learn from, it would go to 0."""
    temperature = max(best_temperature(np.sum([part.losses for part in parts], axis=0)), 0.25)
    on_grid = np.sum([part.expected for part in parts], axis=0)
    expected = np.array([np.interp(temperature, TEMPERATURES, column) for column in on_grid.T])
    counts = np.sum([part.class_counts for part in parts], axis=0)
    return Scaling(temperature=temperature, bias=np.log((counts + 0.5) / (expected + 0.5)))


class EnsembleScores(Record):
    """Sums over validation cases. A bin is a class; one more gathers those under `min_cell`."""

    bin_classes: Counts  # bins × classes
    bin_sums: Floats  # of the signature
    scatter: Floats  # of the signature about its bin's mean
    expected: Floats  # class counts
    hits: dict[str, Floats]  # by model: measured in each bin, then expected for each class
    unanimous: bool

    @classmethod
    def of(
        cls,
        output: EnsembleOutput,
        scaling: Scaling,
        labels: IntArray,
        preds: Mapping[str, IntArray],
        min_cell: int,
    ) -> Self:
        signature, classes = scaling.signature(output), output.logits.shape[1]
        counts = np.bincount(labels, minlength=classes)
        bin_of = np.arange(classes)
        bin_of[pooled_classes(counts, min_cell)] = classes
        bin_classes = np.zeros((classes + 1, classes), dtype=np.int64)
        bin_classes[bin_of, np.arange(classes)] = counts
        sums = np.zeros((classes + 1, signature.shape[1]))
        np.add.at(sums, bin_of[labels], signature)
        about = signature - (sums / np.maximum(bin_classes.sum(axis=1), 1)[:, None])[bin_of[labels]]
        cases = np.arange(len(labels))
        hits = {
            model: np.array(
                [
                    np.bincount(bin_of[labels], own == labels, classes + 1),
                    _confidence_by_class(own, signature[cases, own], classes, min_cell),
                ]
            )
            for model, own in preds.items()
        }
        return cls(
            bin_classes=bin_classes,
            bin_sums=sums,
            scatter=about.T @ about,
            expected=signature[:, :classes].sum(axis=0),
            hits=hits,
            unanimous=output.unanimous,
        )


def _confidence_by_class(
    predicted: IntArray, confidence: FloatArray, classes: int, min_cell: int
) -> FloatArray:
    """Sums by predicted class, in which classes that are seldom predicted share one mean."""
    counts, sums = (
        np.bincount(predicted, w, classes + 1).astype(float) for w in (None, confidence)
    )
    pooled = pooled_classes(counts.astype(int), min_cell)
    if np.count_nonzero(counts[pooled]) > 1:
        sums[pooled] = counts[pooled] * sums[pooled].sum() / counts[pooled].sum()
    return sums


class Ensemble(Record):
    """Everything that `auto` knows of the source."""

    members: Counts
    scaling: Scaling
    scores: EnsembleScores

    @classmethod
    def of(cls, members: IntArray, scaling: Scaling, parts: Sequence[EnsembleScores]) -> Self:
        def total(field: str) -> np.ndarray:
            return np.asarray(np.sum([getattr(part, field) for part in parts], axis=0))

        scores = EnsembleScores(
            **{field: total(field) for field in ("bin_classes", "bin_sums", "scatter", "expected")},
            hits={
                model: np.sum([part.hits[model] for part in parts], axis=0)
                for model in parts[0].hits
            },
            unanimous=all(part.unanimous for part in parts),
        )
        return cls(members=members, scaling=scaling, scores=scores)

    @classmethod
    def from_cases(
        cls, outputs: ClassScores, labels: IntArray, members: IntArray, evaluated: Mapping[str, int]
    ) -> Self:
        """Both steps at once, where the validation cases are at hand."""
        output = EnsembleOutput.of(outputs, members)
        scaling = fit_scaling([EnsembleCounts.of(output, labels)])
        preds = {model: outputs.preds[index] for model, index in evaluated.items()}
        return cls.of(members, scaling, [EnsembleScores.of(output, scaling, labels, preds, 1)])

    @property
    def class_counts(self) -> IntArray:
        return np.asarray(self.scores.bin_classes.sum(axis=0))

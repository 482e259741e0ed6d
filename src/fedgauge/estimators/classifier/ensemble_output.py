"""The ensemble's output for each case, and its calibration.

`auto` uses the ensemble's probabilities in place of the missing labels. A second opinion (see
`probe.py`) is calibrated first, and then has the same weight as all the checkpoints together.

No case leaves its site. Each site sends `EnsembleCounts`, from which the coordinator fits a
`Scaling`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.confidence import (
    TEMPERATURES,
    best_temperature,
    temperature_losses,
)
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record
from fedgauge.scores import ClassScores

# A validation set with no errors would drive the temperature to 0. The floor is a fixed choice.
_LOWEST_TEMPERATURE = 0.25


@dataclass(frozen=True)
class EnsembleOutput:
    """The ensemble's uncalibrated output for each case.

    Attributes
    ----------
    logits : ndarray of shape (n_cases, n_classes)
        The members' mean logits, or their weighted sum with the second opinions' logits. If only
        predicted classes are known, the log of the smoothed vote counts.
    traits : ndarray of shape (n_cases, n_traits)
        Measures of uncertainty that respond to domain shift. The first is the disagreement between
        members. With logits, their standard deviations across classes and across members follow.
        With second opinions, the last is the members' disagreement with those.
    unanimous : bool
        Whether the members are in effect one model, so that their agreement shows nothing.
    features : ndarray of shape (n_cases, n_features) or None
        Image features from a fixed encoder.
    second_opinion : bool
        Whether `logits` includes a second opinion.
    """

    logits: FloatArray
    traits: FloatArray
    unanimous: bool
    features: FloatArray | None = None
    second_opinion: bool = False

    @classmethod
    def of(cls, outputs: ClassScores, members: IntArray, weights: Sequence[float] = ()) -> Self:
        """Combine the checkpoints whose indices are `members` with any second opinions.

        `weights` has the weight of the members' mean logits, followed by one for each second
        opinion. If it is empty, the members are used alone.
        """
        checkpoints = cls._of_members(outputs, members)
        if len(weights) < 2:
            return cls(
                checkpoints.logits, checkpoints.traits, checkpoints.unanimous, outputs.features
            )
        opinions = [checkpoints.logits, *outputs.auxiliary]
        weighted = [weight * logits for weight, logits in zip(weights, opinions, strict=True)]
        # Each weight includes a factor of 1 / len(opinions). Undoing it calibrates that opinion.
        probs = [special.softmax(len(opinions) * logits, axis=-1) for logits in weighted]
        disagreement = 1 - (probs[0] * np.mean(probs[1:], axis=0)).sum(axis=1)
        return cls(
            logits=np.sum(weighted, axis=0),
            traits=np.column_stack([checkpoints.traits, disagreement]),
            unanimous=False,
            features=outputs.features,
            second_opinion=True,
        )

    @classmethod
    def _of_members(cls, outputs: ClassScores, members: IntArray) -> Self:
        cases = np.arange(outputs.n)
        votes = np.zeros((outputs.n, outputs.classes))
        for member in members:
            votes[cases, outputs.preds[member]] += 1
        disagreement = 1 - ((votes / len(members)) ** 2).sum(axis=1)  # the votes' Gini impurity
        same_votes = not disagreement.any()
        if not outputs.has_logits:
            return cls(np.log(votes + 1 / outputs.classes), disagreement[:, None], same_votes)

        # Running sums keep only one checkpoint's logits in memory at a time.
        total = np.zeros_like(votes)
        squares = np.zeros_like(votes)
        for member in members:
            centred = outputs.logits(member)
            centred -= centred.mean(axis=1, keepdims=True)
            total += centred
            squares += centred**2
        mean = total / len(members)
        variance = np.maximum(squares / len(members) - mean**2, 0)
        sd_across_members = np.sqrt(variance).mean(axis=1)
        sd_across_classes = mean.std(axis=1)
        unanimous = same_votes and sd_across_members.max() <= 1e-6 * sd_across_classes.max()
        traits = np.column_stack([disagreement, sd_across_classes, sd_across_members])
        return cls(mean, traits, unanimous)


@declares("The ensemble's temperature, and a bias for each class.")
class Scaling(Record):
    """The ensemble's calibration: temperature scaling, with a bias for each class.

    Attributes
    ----------
    temperature : float
        The divisor of the logits.
    bias : ndarray of shape (n_classes,)
        Added to the scaled logits.
    """

    temperature: float
    bias: Floats

    def logits(self, output: EnsembleOutput) -> FloatArray:
        """Return the calibrated logits, of shape (n_cases, n_classes)."""
        return np.asarray(output.logits / self.temperature + self.bias)

    def signature(self, output: EnsembleOutput) -> FloatArray:
        """Return each case's *signature*: the vector on which domain shift is measured.

        Its columns are the calibrated class probabilities, their maximum, and `output.traits`.
        """
        probs = special.softmax(self.logits(output), axis=-1)
        return np.column_stack([probs, probs.max(axis=1), output.traits])


@declares(
    "Over the validation images: the number in each class, and the ensemble's total loss and "
    "expected counts."
)
class EnsembleCounts(Record):
    """One site's sums over its validation set, from which `fit_scaling` calibrates the ensemble.

    Attributes
    ----------
    class_counts : ndarray of shape (n_classes,)
        The number of cases in each true class.
    losses : ndarray of shape (n_temperatures,)
        The total log loss at each of `TEMPERATURES`.
    expected : ndarray of shape (n_temperatures, n_classes)
        The sum of the predicted probabilities of each class, at each temperature.
    """

    class_counts: Counts
    losses: Floats
    expected: Floats

    @classmethod
    def of(cls, output: EnsembleOutput, labels: IntArray) -> Self:
        """Summarise the ensemble's output on validation cases whose true classes are `labels`."""
        expected = [special.softmax(output.logits / t, axis=-1).sum(axis=0) for t in TEMPERATURES]
        return cls(
            class_counts=np.bincount(labels, minlength=output.logits.shape[1]),
            losses=temperature_losses(output.logits, labels),
            expected=np.array(expected),
        )


def fit_scaling(parts: Sequence[EnsembleCounts]) -> Scaling:
    """Fit the ensemble's calibration to the counts of every site.

    The temperature minimises the log loss. Each class's bias is the log of its observed count over
    its expected count at that temperature.
    """
    losses = np.sum([part.losses for part in parts], axis=0)
    temperature = max(best_temperature(losses), _LOWEST_TEMPERATURE)
    on_grid = np.sum([part.expected for part in parts], axis=0)
    expected = np.array([np.interp(temperature, TEMPERATURES, column) for column in on_grid.T])
    observed = np.sum([part.class_counts for part in parts], axis=0)
    return Scaling(temperature=temperature, bias=np.log((observed + 0.5) / (expected + 0.5)))


def fit_opinions(
    count: Callable[[list[float]], Sequence[EnsembleCounts]], opinions: int
) -> tuple[list[float], Scaling]:
    """Calibrate each opinion alone, and then calibrate their average.

    Parameters
    ----------
    count : callable
        Takes weights for `EnsembleOutput.of`, and returns every site's counts under them.
    opinions : int
        One for the checkpoints, plus the number of second opinions.

    Returns
    -------
    weights : list of float
        One for each opinion, or none if there is no second opinion.
    scaling : Scaling
        The calibration of the weighted sum.
    """
    weights = []
    if opinions > 1:
        for only_this_opinion in np.eye(opinions).tolist():
            temperature = fit_scaling(count(only_this_opinion)).temperature
            weights.append(1 / temperature / opinions)
    return weights, fit_scaling(count(weights))

"""A target site's class probabilities under two scenarios, and the evidence of domain shift.

Without labels, a change in image appearance cannot be distinguished from a change in the class
distribution: both move the predicted class distribution. `auto` therefore keeps two scenarios, and
`blend.py` weighs them.

- *Familiar*: there is no domain shift. The ensemble's probabilities are believed, and so is the
  class distribution that they imply.
- *Novel*: there is domain shift. Only the ensemble's ranking of the cases is believed. Its
  probabilities are rescaled to the class distribution that the user stated or, failing that, to
  that of the validation set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from fedgauge.estimators.classifier import novelty
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.ensemble_output import EnsembleOutput
from fedgauge.estimators.classifier.mixes import (
    class_factors,
    plausible_mixes,
    rescaled,
    within_chance,
)
from fedgauge.records import FloatArray, IntArray

# The standard deviation of the log of a class's proportion. It is a fixed choice, and
# docs/accuracy.md gives the coverage that was measured with it.
_SD_BETWEEN_SITES = 0.8

_MOST_CASES = 4000  # bounds the work of trying other class distributions


@dataclass(frozen=True)
class Shift:
    """How a target site differs from the validation set, and its cases' class probabilities.

    Attributes
    ----------
    logit_novelty, feature_novelty : float
        The size of the domain shift in the ensemble's outputs and in the image features (see
        `novelty.py`). The second is None if there are no features.
    stated : bool
        Whether the user stated the site's class distribution.
    second_opinion : bool
        Whether the ensemble includes a second opinion.
    plain : ndarray of shape (n_cases, n_classes)
        The ensemble's calibrated probabilities. The remaining attributes have the same shape.
    familiar
        The familiar scenario: `plain`, rescaled to the stated class distribution if there is one.
    at_mixture
        `plain`, rescaled to the class distribution that best explains the site under label shift.
        A weak model's mean prediction understates such a change. If the class distribution is
        stated, this equals `familiar`.
    novel
        The novel scenario.
    evener
        The novel scenario with a class distribution half way to uniform, on the log scale. If the
        class distribution is stated, this equals `novel`.
    """

    logit_novelty: float
    feature_novelty: float | None
    stated: bool
    second_opinion: bool
    plain: FloatArray
    familiar: FloatArray
    at_mixture: FloatArray
    novel: FloatArray
    evener: FloatArray

    @classmethod
    def of(cls, ensemble: Ensemble, output: EnsembleOutput, prior: FloatArray | None) -> Self:
        """Compare the ensemble's `output` at a target site with its validation summary.

        `prior` is the site's class distribution as the user stated it, or None.
        """
        validation = ensemble.scores
        logit_novelty, mixture = novelty.of_signatures(
            validation, ensemble.scaling.signature(output)
        )
        feature_novelty = None
        if output.features is not None and validation.feature_sums is not None:
            feature_novelty = novelty.of_features(validation, output.features)

        logits = ensemble.scaling.logits(output)
        plain = special.softmax(logits, axis=-1)
        validation_shares = validation.expected / validation.expected.sum()
        assumed = within_chance(validation_shares if prior is None else prior, plain)
        at_assumed = rescaled(logits, assumed)

        # A temperature below 1 means that calibration sharpened the average of the opinions,
        # because their agreement was informative on the validation set. Under domain shift they may
        # share a mistake, so the novel scenario uses their plain average.
        if output.second_opinion and ensemble.scaling.temperature < 1:
            novel_logits = output.logits
            novel = rescaled(novel_logits, assumed)
        else:
            novel_logits = logits
            novel = at_assumed

        if prior is None:
            familiar = plain
            # Convert from proportions of true classes to the ensemble's mean probabilities.
            mixture *= (validation.expected + 0.5) / (ensemble.class_counts + 0.5)
            at_mixture = rescaled(logits, mixture / mixture.sum())
            evener = rescaled(novel_logits, np.sqrt(assumed) / np.sqrt(assumed).sum())
        else:
            familiar = at_mixture = at_assumed
            evener = novel

        return cls(
            logit_novelty=logit_novelty,
            feature_novelty=feature_novelty,
            stated=prior is not None,
            second_opinion=output.second_opinion,
            plain=plain,
            familiar=familiar,
            at_mixture=at_mixture,
            novel=novel,
            evener=evener,
        )

    @cached_property
    def assumed(self) -> FloatArray:
        """The class distribution of the novel scenario."""
        return np.asarray(self.novel.mean(axis=0))

    @cached_property
    def some_cases(self) -> IntArray:
        """The indices of a systematic sample by confidence, which ignores the order of the rows."""
        by_confidence = np.argsort(self.novel.max(axis=1))
        stride = len(by_confidence) // _MOST_CASES + 1
        return by_confidence[::stride]

    def at_other_mixes(self) -> Iterator[list[FloatArray]]:
        """Yield the novel scenario's probabilities for `some_cases`, under plausible label shifts.

        The first list holds only the unchanged probabilities. Each later list holds two arrays: for
        one class made rarer, and for that class made more frequent.
        """
        probs = self._positive_probs
        yield [_normalised(probs)]
        for rarer, more_frequent in self._factors:
            yield [_normalised(probs * rarer), _normalised(probs * more_frequent)]

    @cached_property
    def _positive_probs(self) -> FloatArray:
        """The probabilities of `some_cases` without exact zeros, which no factor could change."""
        return np.asarray(self.novel[self.some_cases] + 1e-9 * self.assumed + 1e-300)

    @cached_property
    def _factors(self) -> FloatArray:
        mixes = plausible_mixes(self.assumed, self.plain.mean(axis=0), _SD_BETWEEN_SITES)
        return class_factors(self._positive_probs, mixes)


def _normalised(weights: FloatArray) -> FloatArray:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))

"""What kind of shift a site shows, and the class probabilities that each explanation implies.

When predictions pile up on a few classes, either the site really has more of them, or the model
has collapsed. A real change of class mix leaves the cases of each class looking as they did, so
the site's mean signature is then a mixture of the validation classes'. What no mixture explains is
the *novelty*, in standard deviations within a class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize

from fedgauge.estimators.classifier.ensemble import Ensemble, EnsembleOutput, EnsembleScores
from fedgauge.records import FloatArray
from fedgauge.scores import softmax

_RIDGE = 0.02  # the signature's probabilities sum to one, so their covariance is singular
_LEAST_SPREAD = 0.003
_SUM_TO_ONE = 1e4


@dataclass(frozen=True)
class Shift:
    """`plain` takes the ensemble at its word; the others rescale it to an assumed class mix."""

    novelty: float
    moved: float  # total variation between the predicted and the validation class mix
    plain: FloatArray
    at_source: FloatArray  # the validation mix: right if the model has collapsed
    at_mixture: FloatArray  # the best-fitting mixture's: right if only the mix has changed
    at_prior: FloatArray | None

    @classmethod
    def of(cls, ensemble: Ensemble, output: EnsembleOutput, prior: FloatArray | None) -> Self:
        signature, logits = ensemble.scaling.signature(output), ensemble.scaling.logits(output)
        plain = softmax(logits)
        source = ensemble.scores.expected / ensemble.scores.expected.sum()
        novelty, mixture = _best_mixture(ensemble.scores, signature.mean(axis=0), len(signature))
        counts = ensemble.class_counts
        mixture *= (ensemble.scores.expected + 0.5) / (counts + 0.5)  # as the ensemble sees it
        return cls(
            novelty=novelty,
            moved=float(np.abs(plain.mean(axis=0) - source).sum() / 2),
            plain=plain,
            at_source=_rescaled(logits, _within_chance(source, plain)),
            at_mixture=_rescaled(logits, mixture / mixture.sum()),
            at_prior=None if prior is None else _rescaled(logits, _within_chance(prior, plain)),
        )


def _best_mixture(scores: EnsembleScores, mean: FloatArray, n: int) -> tuple[float, FloatArray]:
    """The Mahalanobis distance to the nearest mixture, net of chance, and its class mix."""
    sizes = scores.bin_classes.sum(axis=1)
    kept = sizes > 0
    sizes, means = sizes[kept], scores.bin_sums[kept] / sizes[kept, None]
    covariance = scores.scatter / max(sizes.sum() - len(sizes), 1)
    covariance += np.diag(_RIDGE * np.diag(covariance) + _LEAST_SPREAD**2)
    root = linalg.cholesky(covariance, lower=True)
    whitened = linalg.solve_triangular(root, (means - mean).T, lower=True)
    system = np.vstack([whitened, np.full(len(sizes), _SUM_TO_ONE)])
    weights, distance = optimize.nnls(
        system, np.append(np.zeros(len(mean)), _SUM_TO_ONE), maxiter=100 * len(sizes)
    )
    chance = max(len(mean) - len(sizes), 1) * (1 / n + (weights**2 / sizes).sum())
    return float(np.sqrt(max(distance**2 - chance, 0))), weights / sizes @ scores.bin_classes[kept]


def _within_chance(shares: FloatArray, plain: FloatArray) -> FloatArray:
    """A sample's class mix differs from its population's by chance. Let that much through."""
    possible = shares > 0
    seen = np.where(possible, plain.mean(axis=0), 0) + 1e-12 * possible
    seen /= seen.sum()
    chi_square = len(plain) * ((seen - shares)[possible] ** 2 / shares[possible]).sum()
    return shares + min((possible.sum() - 1) / max(chi_square, 1e-12), 1) * (seen - shares)


def _rescaled(logits: FloatArray, shares: FloatArray) -> FloatArray:
    """Add to each class's logit until the mean probabilities equal `shares`: a convex problem."""
    possible = shares > 1e-9
    kept, wanted = logits[:, possible], shares[possible] / shares[possible].sum()
    scale = np.sqrt(wanted)

    def objective(steps: FloatArray) -> tuple[float, FloatArray]:
        shifted = kept + steps / scale
        top = shifted.max(axis=1, keepdims=True)
        odds = np.exp(shifted - top)
        total = odds.sum(axis=1, keepdims=True)
        value = (np.log(total) + top).mean() - wanted @ (steps / scale)
        return value, ((odds / total).mean(axis=0) - wanted) / scale

    options = {"maxiter": 300, "ftol": 0, "gtol": 1e-8}
    best = optimize.minimize(objective, 0 * wanted, jac=True, method="L-BFGS-B", options=options)
    probs = np.zeros_like(logits)
    probs[:, possible] = softmax(kept + best.x / scale)
    return probs

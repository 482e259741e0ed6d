"""A second opinion: a linear probe on fixed image features, fitted from the sites' sums.

The checkpoints of one federation tend to make the same mistakes, so their agreement overstates
their accuracy. A probe is fitted independently of them, by regularised linear discriminant analysis
(LDA), and makes different mistakes.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy
from scipy import special

from fedgauge.disclosure.cells import balanced_cases
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.estimators.classifier.confidence import TEMPERATURES, best_temperature
from fedgauge.patients import Patients
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

# Fixed choices. `make refit` fits its constants given these, so refit after changing one.
_RIDGE = 0.3  # added to the diagonal of the standardised covariance
_FEW_CASES = 3  # the mean of a class with this many cases shrinks half way to the overall mean
_MOST_DIRECTIONS = 64  # the most principal components that a site sends
_SCALE_FLOOR = 0.05  # × the median scale, added to each feature's scale
_LOWEST_TEMPERATURE = 0.5  # a validation set with no errors would drive the temperature to 0

_FOLDS = 5
_BLOCK_ROWS = 4096  # cases are processed in blocks, to bound the memory used


@declares(
    "The mean image features of each class that has min_cell patients, and the features' spread "
    "and main directions.",
    no_small_cell("counts"),
)
class FeatureSums(Record):
    """One site's statistics for LDA, from its training set.

    The full scatter matrix of a few cases would reveal which images they were. A site therefore
    sends only its diagonal and its leading principal components, at most one for every `min_cell`
    patients. A class with fewer than `min_cell` patients at the site is left out, and a patient
    with very many images contributes only some of them.

    Attributes
    ----------
    counts : ndarray of shape (n_classes,)
        The number of cases in each class.
    sums : ndarray of shape (n_classes, n_features)
        The sum of the features in each class.
    scatter : ndarray of shape (n_features,)
        The diagonal of the within-class scatter matrix.
    directions : ndarray of shape (n_directions, n_features)
        A low-rank factor: `directions.T @ directions` approximates that matrix.
    """

    counts: Counts
    sums: Floats
    scatter: Floats
    directions: Floats

    @classmethod
    def of(
        cls,
        features: FloatArray,
        labels: IntArray,
        classes: int,
        min_cell: int,
        patients: Patients | None = None,
    ) -> Self:
        """Summarise `features`, of shape (n_cases, n_features), by the true classes in `labels`."""
        n_features = features.shape[1]
        patients = patients or Patients(len(labels))
        is_included = balanced_cases(labels, patients, min_cell)
        counts = np.bincount(labels[is_included], minlength=classes)
        sums = np.zeros((classes, n_features))
        for c in np.flatnonzero(counts):
            sums[c] = features[is_included & (labels == c)].sum(axis=0, dtype=float)
        means = sums / np.maximum(counts, 1)[:, None]

        included = np.flatnonzero(is_included)
        scatter = np.zeros((n_features, n_features))
        for rows in np.array_split(included, len(included) // _BLOCK_ROWS + 1):
            deviations = features[rows] - means[labels[rows]]
            scatter += deviations.T @ deviations

        rank = min(patients.count_with(is_included) // min_cell, _MOST_DIRECTIONS, n_features)
        directions = _low_rank_factor(scatter, rank)
        return cls(counts=counts, sums=sums, scatter=np.diag(scatter), directions=directions)


def _low_rank_factor(scatter: FloatArray, rank: int) -> FloatArray:
    """Return the leading principal components of the standardised features, in original units."""
    n_features = len(scatter)
    if rank == 0:
        return np.zeros((1, n_features))
    scale = _feature_scale(np.diag(scatter))
    eigenvalues, eigenvectors = scipy.linalg.eigh(
        scatter / np.outer(scale, scale), subset_by_index=[n_features - rank, n_features - 1]
    )
    return np.asarray((eigenvectors * np.sqrt(eigenvalues.clip(0))).T * scale)


def _feature_scale(variances: FloatArray) -> FloatArray:
    """Return standard deviations with a floor, so that it is safe to divide by them."""
    deviations = np.sqrt(variances)
    return np.asarray(deviations + _SCALE_FLOOR * np.median(deviations) + 1e-6)


def _within_class_scatter(parts: Sequence[FeatureSums], means: FloatArray) -> FloatArray:
    """Approximate the pooled scatter matrix about the class `means`. Its diagonal is exact."""
    between_sites = [
        (part.sums - part.counts[:, None] * means) / np.sqrt(part.counts.clip(1))[:, None]
        for part in parts
    ]
    within_sites = [part.directions for part in parts]
    factor = np.vstack(between_sites + within_sites)
    remainder = np.sum([part.scatter - (part.directions**2).sum(axis=0) for part in parts], axis=0)
    return np.asarray(factor.T @ factor + np.diag(remainder.clip(0)))


@declares("The weights of a linear classifier on image features.")
class Probe(Record):
    """A linear classifier. Its logits are (features @ weights + bias) / temperature + log_prior.

    Attributes
    ----------
    weights : ndarray of shape (n_features, n_classes)
    bias : ndarray of shape (n_classes,)
        With `weights`, it gives each class's log likelihood, up to a constant.
    log_prior : ndarray of shape (n_classes,)
        The log of the training set's class distribution.
    temperature : float
        Fitted on the validation set by `calibrated`.
    """

    weights: Floats
    bias: Floats
    log_prior: Floats
    temperature: float = 1.0

    @classmethod
    def of(cls, parts: Sequence[FeatureSums]) -> Self | None:
        """Fit a probe to every site's sums. Return None if they hold fewer than two classes."""
        counts = np.sum([part.counts for part in parts], axis=0)
        if np.count_nonzero(counts) < 2:
            return None
        n_cases = counts.sum()
        sums = np.sum([part.sums for part in parts], axis=0)
        class_means = sums / np.maximum(counts, 1)[:, None]
        overall_mean = sums.sum(axis=0) / n_cases

        covariance = _within_class_scatter(parts, class_means) / n_cases
        scale = _feature_scale(np.diag(covariance))
        ridge = _RIDGE * (1 + len(scale) / n_cases)  # stronger with more features for each case
        covariance += np.diag(ridge * scale**2)

        # The discriminant is solved on standardised features, for numerical stability.
        reliability = counts / (counts + _FEW_CASES)
        centred_means = (class_means - overall_mean) * reliability[:, None] / scale
        coefficients = scipy.linalg.solve(
            covariance / np.outer(scale, scale), centred_means.T, assume_a="pos"
        )
        weights = coefficients / scale[:, None]
        bias = -(centred_means.T * coefficients).sum(axis=0) / 2 - overall_mean @ weights
        return cls(weights=weights, bias=bias, log_prior=np.log((counts + 0.5) / n_cases))

    def logits(self, features: FloatArray) -> FloatArray:
        """Turn (n_cases, n_features) features into (n_cases, n_classes) calibrated logits."""
        return np.asarray(self._log_likelihoods(features) / self.temperature + self.log_prior)

    def losses(self, features: FloatArray, labels: IntArray) -> FloatArray:
        """Return the total log loss on labelled cases, at each of `TEMPERATURES`."""
        log_likelihoods = self._log_likelihoods(features)
        cases = np.arange(len(labels))
        losses = []
        for temperature in TEMPERATURES:
            log_probs = special.log_softmax(log_likelihoods / temperature + self.log_prior, axis=-1)
            losses.append(-log_probs[cases, labels].sum())
        return np.array(losses)

    def calibrated(self, losses: Sequence[FloatArray]) -> Self:
        """Return a copy with the best temperature, given each site's validation `losses`."""
        temperature = max(best_temperature(np.sum(losses, axis=0)), _LOWEST_TEMPERATURE)
        return self.model_copy(update={"temperature": temperature})

    def _log_likelihoods(self, features: FloatArray) -> FloatArray:
        blocks = np.array_split(features, len(features) // _BLOCK_ROWS + 1)
        return np.concatenate([block @ self.weights for block in blocks]) + self.bias


def cross_fitted(
    features: FloatArray, labels: IntArray, patients: Patients, classes: int, min_cell: int
) -> tuple[Probe, FloatArray] | None:
    """Fit a probe when the validation set is all that there is to fit it on.

    Returns
    -------
    probe : Probe
        Fitted on all the cases.
    logits : ndarray of shape (n_cases, n_classes)
        Each case's logits from a probe that saw none of its patient's cases. They show how the
        probe does on new cases. The result is None if there are too few cases to fit these.
    """

    def fitted(rows: IntArray | slice) -> Probe | None:
        sums = FeatureSums.of(features[rows], labels[rows], classes, min_cell, patients.cases(rows))
        return Probe.of([sums])

    numbers = np.arange(len(labels)) if patients.numbers is None else patients.numbers
    folds = np.random.default_rng(0).permutation(patients.count)[numbers] % _FOLDS
    held_out = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    probe = fitted(np.s_[:])
    training = [np.delete(np.arange(len(labels)), rows) for rows in held_out]
    probes = [fold_probe for rows in training if (fold_probe := fitted(rows))]
    if probe is None or len(probes) < len(held_out):
        return None
    pairs = list(zip(probes, held_out, strict=True))
    losses = [fold_probe.losses(features[rows], labels[rows]) for fold_probe, rows in pairs]
    logits = np.empty((len(labels), classes))
    for fold_probe, rows in pairs:
        logits[rows] = fold_probe.calibrated(losses).logits(features[rows])
    return probe.calibrated(losses), logits

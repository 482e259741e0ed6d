"""Novelty: a measure of domain shift that does not respond to a change of class distribution.

Under label shift, only the class distribution changes, and the cases within each class are
distributed as before. The site's mean is then a mixture of the validation set's class means. The
*novelty* is the distance from the site's mean to the nearest such mixture. It is measured in
within-class standard deviations, and corrected for sampling error.
"""

import numpy as np
import scipy

from fedgauge.estimators.classifier.ensemble import EnsembleScores
from fedgauge.records import FloatArray, IntArray

# Fixed choices. `make refit` fits its constants given these, so refit after changing one.
_RIDGE = 0.02  # the signature's probabilities sum to one, so their covariance is singular
_LEAST_SD = 0.003  # of any column of the signature
_FEATURE_RIDGE = 0.01  # × the median variance; otherwise a nearly constant feature would dominate

_SUM_TO_ONE = 1e4  # the weight of the equation that makes the mixture's weights sum to one


def of_signatures(scores: EnsembleScores, signatures: FloatArray) -> tuple[float, FloatArray]:
    """Measure the novelty in the ensemble's outputs.

    Parameters
    ----------
    scores : EnsembleScores
        The summary of the validation set.
    signatures : ndarray of shape (n_cases, n_signature)
        The site's cases, from `Scaling.signature`.

    Returns
    -------
    novelty : float
        The Mahalanobis distance to the nearest mixture.
    class_distribution : ndarray of shape (n_classes,)
        The class distribution of that mixture.
    """
    occupied, sizes = _occupied_bins(scores)
    covariance = scores.scatter / max(sizes.sum() - len(sizes), 1)
    covariance += np.diag(_RIDGE * np.diag(covariance) + _LEAST_SD**2)
    differences = scores.bin_sums[occupied] / sizes[:, None] - signatures.mean(axis=0)
    cholesky = scipy.linalg.cholesky(covariance, lower=True)
    whitened = scipy.linalg.solve_triangular(cholesky, differences.T, lower=True)

    weights, squared_distance, noise = _nearest_mixture(whitened, sizes, len(signatures))
    degrees_of_freedom = max(len(whitened) - len(sizes), 1)
    novelty = np.sqrt(max(squared_distance - degrees_of_freedom * noise, 0))
    return float(novelty), (weights / sizes) @ scores.bin_classes[occupied]


def of_features(scores: EnsembleScores, features: FloatArray) -> float:
    """Measure the novelty in a site's image features, of shape (n_cases, n_features).

    The result is a root mean square over the features, so its scale does not depend on how many
    there are. `scores` is the summary of the validation set, and must include features.
    """
    bin_means, variance, regularised = _feature_moments(scores)
    if not variance.any():
        return 0.0
    sizes = _occupied_bins(scores)[1]
    standardised = (bin_means - features.mean(axis=0, dtype=float)) / np.sqrt(regularised)

    _, squared_distance, noise = _nearest_mixture(standardised.T, sizes, len(features))
    effective_features = (variance / regularised).sum()
    return float(np.sqrt(max(squared_distance / effective_features - noise, 0)))


def of_each_case(scores: EnsembleScores, features: FloatArray) -> FloatArray:
    """Each image's distance from the nearest validation class, of shape (n_cases,).

    It is a root mean square over the features, in standard deviations within a class. A typical
    validation image has about 1.
    """
    bin_means, variance, regularised = _feature_moments(scores)
    squares = [((features - mean) ** 2 / regularised).sum(axis=1) for mean in bin_means]
    return np.asarray(np.sqrt(np.min(squares, axis=0) / max((variance / regularised).sum(), 1)))


def _feature_moments(scores: EnsembleScores) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each occupied bin's mean features, their variance within bins, and that with a floor."""
    assert scores.feature_sums is not None and scores.feature_scatter is not None
    occupied, sizes = _occupied_bins(scores)
    variance = scores.feature_scatter / max(sizes.sum() - len(sizes), 1)
    varying = variance > 1e-12 * variance.max()
    floor = _FEATURE_RIDGE * np.median(variance[varying]) if varying.any() else 1
    return scores.feature_sums[occupied] / sizes[:, None], variance, variance + floor


def _occupied_bins(scores: EnsembleScores) -> tuple[IntArray, IntArray]:
    """Return the indices and the sizes of the bins that hold validation cases."""
    sizes = scores.bin_classes.sum(axis=1)
    occupied = np.flatnonzero(sizes)
    return occupied, sizes[occupied]


def _nearest_mixture(
    differences: FloatArray, sizes: IntArray, n_cases: int
) -> tuple[FloatArray, float, float]:
    """Find the mixture of the bins' means nearest to the site's, by non-negative least squares.

    `differences` has a column for each bin: its mean minus the site's mean, standardised. The
    results are the mixture's weights, its squared distance, and the amount that sampling error is
    expected to add to that distance in each dimension.
    """
    design = np.vstack([differences, np.full(len(sizes), _SUM_TO_ONE)])
    response = np.append(np.zeros(len(differences)), _SUM_TO_ONE)
    weights, distance = scipy.optimize.nnls(design, response, maxiter=100 * len(sizes))
    noise = 1 / n_cases + (weights**2 / sizes).sum()
    return weights, distance**2, noise

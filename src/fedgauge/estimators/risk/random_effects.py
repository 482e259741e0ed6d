"""A Bayesian random-effects meta-analysis, which predicts a new site from the labelled ones.

An *offset* is a site's departure from what the model expects, for example in its AUC. The model is

    measured offset ~ Normal(true offset, known sampling variance)
    true offset     ~ Normal(μ, τ²)
    τ               ~ HalfNormal(scale)

The prior of μ is a mixture of two normal distributions about zero. In the narrow one, outside sites
resemble the federation. In the wide one, they all differ from it in the same direction. μ is
integrated out exactly, and τ on a grid.
"""

import numpy as np

from fedgauge.records import FloatArray, Record

_TAU_GRID = np.linspace(0.02, 6, 150)  # in units of the prior's scale

# The prior of μ. These were chosen by judgement; docs/accuracy.md has the measured coverage.
_WIDE_PROBABILITY = 0.2
_WIDE_SD = 2.0  # the extra standard deviation of the wide component, in units of the prior's scale
_FEDERATION_SITES = 5  # the federation counts as this many draws from the population of sites


class Prediction(Record):
    """The mean and the variance of the posterior predictive distribution of a new site's offset."""

    mean: float
    variance: float

    @property
    def sd(self) -> float:
        """The standard deviation."""
        return float(np.sqrt(self.variance))


def predict_new_site(
    offsets: FloatArray, variances: FloatArray, federation_error: float, scale: float
) -> Prediction:
    """Predict the true offset at a new site. With no other sites, the result is the prior's.

    Parameters
    ----------
    offsets, variances : ndarray of shape (n_sites,)
        The offset measured at each other site, and its sampling variance.
    federation_error : float
        The standard error of the federation's own figure, from which offsets are measured.
    scale : float
        The scale of the half-normal prior on the standard deviation between sites.

    Returns
    -------
    Prediction
    """
    # Two-dimensional arrays below have a row for each component of the prior (narrow, then wide),
    # and a column for each τ, unless marked otherwise.
    tau_squared = (scale * _TAU_GRID) ** 2
    component_variance = np.array(
        [[federation_error**2], [federation_error**2 + (_WIDE_SD * scale) ** 2]]
    )
    prior_variance = component_variance + tau_squared / _FEDERATION_SITES

    # The posterior of μ, given the component and τ.
    site_weights = 1 / (tau_squared[:, None] + variances)  # of shape (n_grid, n_sites)
    weighted_sum = site_weights @ offsets
    precision = site_weights.sum(axis=1) + 1 / prior_variance
    conditional_mean = weighted_sum / precision

    # The posterior of the component and τ: the marginal likelihood times their priors.
    sum_of_squares = site_weights @ offsets**2 - weighted_sum**2 / precision
    log_determinant = np.log(prior_variance * precision) - np.log(site_weights).sum(axis=1)
    log_posterior = -(log_determinant + sum_of_squares + _TAU_GRID**2) / 2
    log_posterior += np.log([[1 - _WIDE_PROBABILITY], [_WIDE_PROBABILITY]])
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()

    # The laws of total expectation and total variance.
    mean = float((posterior * conditional_mean).sum())
    conditional_variance = tau_squared + 1 / precision
    variance = float((posterior * (conditional_variance + (conditional_mean - mean) ** 2)).sum())
    return Prediction(mean=mean, variance=variance)

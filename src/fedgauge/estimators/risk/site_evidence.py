"""How a risk model errs at outside sites, fitted on one message from each labelled one.

A patient is described by d = (1, log odds, predictors on the unit scale). Three things are fitted:
which predictors the model underweighs, how far the AUC lies from what the risks lead one to
expect, and how the risks' level and slope vary from site to site.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special

from fedgauge.estimators.risk.random_effects import Prediction, predict_new_site
from fedgauge.metrics.auc import auc, auc_statistic, auc_variance
from fedgauge.records import FloatArray, Floats, IntArray, Number, Record
from fedgauge.scores import RiskScores

# Prior scales. They are judgements of what is usual, and outside sites soon outweigh them.
_AUC_SPREAD, _LEVEL_SPREAD, _SLOPE_SPREAD = 0.05, 0.6, 0.3
_MISSED_EFFECT = 0.03  # log odds for a standard deviation of one predictor; see docs/accuracy.md
_LEAST_DEVIATION = 0.2
_ROWS_PER_TERM = 3  # a site with fewer sends no moments: they would say too much about its rows


def _design(log_odds: FloatArray, scaled: FloatArray) -> FloatArray:
    return np.column_stack([np.ones(len(log_odds)), log_odds, scaled])


def moments(scores: RiskScores) -> FloatArray:
    """A federation site's Σ p (1 − p) d dᵀ. It uses no label."""
    total = np.zeros(())
    for rows, scaled in scores.covariates.blocks():
        block, risk = _design(scores.log_odds[rows], scaled), scores.risk[rows]
        total = total + block.T * (risk * (1 - risk)) @ block
    return total if scores.n >= _ROWS_PER_TERM * len(total) else np.zeros_like(total)


class FederationMoments(Record):
    """The federation's curvature, and how uncertain its own figures are."""

    moments: Floats
    centre: float  # the mean log odds of its validation rows
    auc_error: float  # standard errors of its validation AUC, and of its calibration
    level_error: float
    slope_error: float


class SiteEvidence(Record):
    """A labelled outside site's sums over its patients."""

    weight: float  # Σ p (1 − p)
    gradient: Floats  # Σ (y − p) d
    residual: Number  # measured less expected AUC; NaN with one class
    variance: Number
    sensitivity: Floats  # of the expected AUC, to a weight on each term of d
    offsets: Floats  # the level and slope that recalibrate its risks
    offset_variances: Floats

    @classmethod
    def of(cls, scores: RiskScores, labels: IntArray, centre: float) -> Self:
        log_odds, risk = scores.log_odds, scores.risk
        terms = _design(log_odds, scores.covariates.scaled())
        expected, weights = auc_statistic(log_odds, risk), risk * (1 - risk)
        assert expected.gradient is not None
        offsets, variances = _recalibrate(log_odds, labels, centre)
        events = int(np.clip(labels.sum(), 1, len(labels) - 1))
        rescaled = auc_variance(expected.value, events, len(labels) - events) / auc_variance(
            expected.value, risk.sum(), (1 - risk).sum()
        )
        return cls(
            weight=weights.sum(),
            gradient=(labels - risk) @ terms,
            residual=auc(log_odds, labels) - expected.value,
            variance=expected.outcome_variance * rescaled,
            sensitivity=(expected.gradient * weights) @ terms,
            offsets=offsets,
            offset_variances=variances,
        )


def _recalibrate(
    log_odds: FloatArray, labels: IntArray, centre: float
) -> tuple[FloatArray, FloatArray]:
    """Damped Newton steps of logistic regression. A weak ridge keeps a separable site finite."""
    terms, offsets = np.column_stack([np.ones(len(labels)), log_odds - centre]), np.zeros(2)
    ridge = np.diag([0.04, 0.25])
    for _ in range(100):
        risk = special.expit(log_odds + terms @ offsets)
        covariance = np.linalg.inv(terms.T * (risk * (1 - risk)) @ terms + ridge)
        step = covariance @ ((labels - risk) @ terms - ridge @ offsets)
        offsets += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return offsets, np.diag(covariance)


class SiteEffects(Record):
    """What to expect of the model's errors at a new site."""

    sites: int
    centre: float
    weights: Floats  # d · weights is what the model's log odds miss
    auc: Prediction
    level: Prediction
    slope: Prediction


def fit_site_effects(federation: FederationMoments, others: Sequence[SiteEvidence]) -> SiteEffects:
    """Fit the missed effects, and a random-effects model each for AUC, level and slope.

    Each site's AUC residual is taken under weights fitted without that site.
    """

    def each(field: str, width: int = 1) -> FloatArray:
        return np.array([getattr(site, field) for site in others]).reshape(len(others), width)

    terms = len(federation.moments)
    gradients, weight = each("gradient", terms), each("weight")
    fitted = _missed_effects(
        federation.moments,
        np.vstack([gradients.sum(axis=0), gradients.sum(axis=0) - gradients]),
        np.vstack([weight.sum(), weight.sum() - weight]),
    )
    residuals = each("residual")[:, 0] - (each("sensitivity", terms) * fitted[1:]).sum(axis=1)
    offsets, variances = each("offsets", 2).T, each("offset_variances", 2).T
    known = ~np.isnan(residuals) & (each("variance")[:, 0] > 0)
    return SiteEffects(
        sites=int(known.sum()),
        centre=federation.centre,
        weights=fitted[0],
        auc=predict_new_site(
            residuals[known], each("variance")[known, 0], federation.auc_error, _AUC_SPREAD
        ),
        level=predict_new_site(offsets[0], variances[0], federation.level_error, _LEVEL_SPREAD),
        slope=predict_new_site(offsets[1], variances[1], federation.slope_error, _SLOPE_SPREAD),
    )


def _missed_effects(moments: FloatArray, gradients: FloatArray, weights: FloatArray) -> FloatArray:
    """One ridge-penalised Newton step for each row of `gradients`, with the federation's curvature.

    Only what the predictors say beyond the log odds is used, so the level and slope stay as they
    are. The federation's own rows count as evidence that nothing was missed.
    """
    total = moments[0, 0]
    if total <= 0:
        return np.zeros_like(gradients)
    explained = np.linalg.lstsq(moments[:2, :2], moments[:2, 2:], rcond=1e-10)[0]
    variances = np.diag(moments)[2:] / total - (moments[0, 2:] / total) ** 2
    deviation = np.sqrt(np.maximum(variances, _LEAST_DEVIATION**2))
    beyond = np.vstack([-explained, np.eye(len(deviation))]) / deviation
    curvatures, axes = np.linalg.eigh(beyond.T @ moments @ beyond / total)
    basis = beyond @ axes
    shrunk = gradients @ basis / ((weights + total) * curvatures + _MISSED_EFFECT**-2)
    return np.asarray(shrunk @ basis.T)

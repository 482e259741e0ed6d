"""How a risk model errs at outside sites, fitted on one message from each labelled one.

A patient is described by d = (1, log odds, predictors on the unit scale). Three things are fitted:
which predictors the model underweighs, how far the AUC lies from what the risks lead one to
expect, and how the risks' level and slope vary from site to site.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.anonymity import microaggregated, without_rare_values
from fedgauge.estimators.risk.random_effects import Prediction, predict_new_site
from fedgauge.metrics.auc import auc, auc_statistic, auc_variance
from fedgauge.metrics.disclosure import can_rank
from fedgauge.metrics.forecasts import fit_logistic
from fedgauge.records import FloatArray, Floats, IntArray, Number, Record
from fedgauge.scores import RiskScores

# Prior scales. They are judgements of what is usual, and outside sites soon outweigh them.
_AUC_SPREAD, _LEVEL_SPREAD, _SLOPE_SPREAD = 0.05, 0.6, 0.3
_MISSED_EFFECT = 0.03  # log odds for a standard deviation of one predictor; see docs/accuracy.md
_LEAST_DEVIATION = 0.2
_RIDGE = np.diag([0.04, 0.25])  # it keeps a separable site's level and slope finite


def _design(scores: RiskScores, min_cell: int) -> FloatArray:
    predictors = without_rare_values(scores.covariates, min_cell)
    return np.column_stack([np.ones(scores.n), scores.log_odds, predictors])


def moments(scores: RiskScores, min_cell: int) -> FloatArray:
    """A federation site's Σ p (1 − p) d dᵀ. It uses no label.

    Few patients may share two columns' values, so those terms are what the log odds predict.
    """
    terms = _design(scores, min_cell)
    terms *= np.sqrt(scores.risk * (1 - scores.risk))[:, None]
    total, column = terms.T @ terms, np.r_[-2, -1, scores.covariates.column]
    predicted = total[:, :2] @ np.linalg.pinv(total[:2, :2], hermitian=True) @ total[:2]
    return np.where(column[:, None] == column, total, predicted)


class FederationMoments(Record):
    """The federation's curvature, and how uncertain its own figures are."""

    moments: Floats
    centre: float  # the mean log odds of its validation rows
    auc_error: float  # standard errors of its validation AUC, and of its calibration
    level_error: float
    slope_error: float


class SiteEvidence(Record):
    """A labelled outside site's sums over its patients.

    The gradient is a sum over groups of `min_cell`. Of very few events, only the number is used.
    """

    weight: float  # Σ p (1 − p)
    gradient: Floats  # Σ (y − p) d
    residual: Number  # measured less expected AUC; NaN with one class
    variance: Number
    sensitivity: Floats  # of the expected AUC, to a weight on each term of d
    offsets: Floats  # the level and slope that recalibrate its risks
    offset_variances: Floats
    calibration: dict[str, float] = {}  # of `FORECAST_METRICS`, where there are enough events

    @classmethod
    def of(cls, scores: RiskScores, labels: IntArray, centre: float, min_cell: int) -> Self:
        log_odds, risk = scores.log_odds, scores.risk
        terms, enough = _design(scores, min_cell), can_rank(labels.sum(), len(labels), min_cell)
        grouped = microaggregated(terms, np.maximum(terms.std(axis=0), _LEAST_DEVIATION), min_cell)
        expected, weights = auc_statistic(log_odds, risk), risk * (1 - risk)
        assert expected.gradient is not None
        offsets, variances = _recalibrate(log_odds, labels, centre, with_slope=enough)
        events = int(np.clip(labels.sum(), 1, len(labels) - 1))
        rescaled = auc_variance(expected.value, events, len(labels) - events) / auc_variance(
            expected.value, risk.sum(), (1 - risk).sum()
        )
        calibration = {"oe_ratio": labels.sum() / risk.sum(), "calibration_slope": 1 + offsets[1]}
        calibration["brier"] = np.mean((labels - risk) ** 2)
        return cls(
            weight=weights.sum() * enough,
            gradient=rounded((labels - risk) @ grouped if enough else np.zeros(terms.shape[1])),
            residual=round(auc(log_odds, labels) - expected.value, 3) if enough else np.nan,
            variance=expected.outcome_variance * rescaled,
            sensitivity=(expected.gradient * weights) @ terms,
            offsets=offsets.round(2),
            calibration={name: round(value, 2) for name, value in calibration.items() if enough},
            offset_variances=rounded(variances, 2),
        )


def _recalibrate(
    log_odds: FloatArray, labels: IntArray, centre: float, with_slope: bool
) -> tuple[FloatArray, FloatArray]:
    terms = np.column_stack([np.ones(len(labels)), (log_odds - centre) * with_slope])
    offsets, covariance = fit_logistic(terms, labels, log_odds, _RIDGE)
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

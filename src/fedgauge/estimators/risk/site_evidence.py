"""How a risk model errs at outside sites, fitted on one message from each labelled site.

A patient is described by d = (1, log odds, predictors on the unit scale). Three things are fitted:
which predictors the model gives too little weight, how far the AUC lies from what the risks lead
one to expect, and how the level and slope of the risks vary from site to site.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.metrics import can_rank
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.anonymity import microaggregated, without_rare_values
from fedgauge.estimators.risk.case_mix import CaseMix
from fedgauge.estimators.risk.random_effects import Prediction, predict_new_site
from fedgauge.metrics import calibration
from fedgauge.metrics.auc import auc, auc_statistic, auc_variance
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, Floats, IntArray, Number, Record
from fedgauge.scores import RiskScores

# The prior scales of the variation between sites. They are judgements of what is usual. For the
# AUC, 469 published clinical models varied between sites by 0.055 on average (PMC11806515).
_AUC_SPREAD = 0.05
_LEVEL_SPREAD = 0.6
_SLOPE_SPREAD = 0.3

# However alike the known sites are, the prior variance counts as this many further sites.
_PRIOR_SITES = 2

_MISSED_EFFECT = 0.03  # log odds for a standard deviation of one predictor; see docs/accuracy.md
_MIN_DEVIATION = 0.2  # of a predictor on the unit scale, so that a rare one is not inflated
_RIDGE = (0.04, 0.25)  # it keeps the level and slope finite at a site whose outcomes are separable


def _design(scores: RiskScores, min_cell: int) -> FloatArray:
    predictors = without_rare_values(scores.covariates, min_cell)
    return np.column_stack([np.ones(scores.n), scores.log_odds, predictors])


def moments(scores: RiskScores, min_cell: int) -> FloatArray:
    """The information matrix Σ p (1 − p) d dᵀ of some patients. It uses no label.

    Few patients may share the values of two columns, so the terms across columns are replaced by
    what the log odds predict them to be.
    """
    risk = scores.calibrated_risk
    terms = _design(scores, min_cell) * np.sqrt(risk * (1 - risk))[:, None]
    total = terms.T @ terms
    column = np.r_[-2, -1, scores.covariates.column]
    predicted = total[:, :2] @ np.linalg.pinv(total[:2, :2], hermitian=True) @ total[:2]
    return np.where(column[:, None] == column, total, predicted)


@declares(
    "The sum of the source sites' weighted sums of predictors, and the standard errors of the "
    "validation figures."
)
class FederationMoments(Record):
    """The source's information matrix, and how uncertain its own figures are.

    Attributes
    ----------
    moments : ndarray of shape (n_terms, n_terms)
        The sum of `moments` over the source's sites.
    centre : float
        The mean log odds of its validation rows.
    auc_error, level_error, slope_error : float
        The standard errors of its validation AUC, and of its calibration.
    """

    moments: Floats
    centre: float
    auc_error: float
    level_error: float
    slope_error: float

    @property
    def log_odds_deviation(self) -> float:
        """The standard deviation of the log odds, with patients weighted as in `moments`."""
        total = self.moments[0, 0]
        if total <= 0:
            return 1.0
        variance = self.moments[1, 1] / total - (self.moments[0, 1] / total) ** 2
        return float(np.sqrt(max(variance, 0)))


@declares(
    "Rounded sums that describe the model's errors at a labelled site. Predictors are first "
    "averaged over groups of min_cell similar patients."
)
class SiteEvidence(Record):
    """What one labelled outside site shows of the model's errors, as sums over its patients.

    If the site has very few events, only their number is used.

    Attributes
    ----------
    weight : float
        Σ p (1 − p), the information in the site's labels.
    gradient : ndarray of shape (n_terms,)
        Σ (y − p) d, where d is averaged within groups of `min_cell` similar patients.
    residual, variance : float
        The measured less the expected AUC, and its variance. NaN with too few events.
    sensitivity : ndarray of shape (n_terms,)
        The derivative of the expected AUC with respect to a weight on each term of d.
    offsets, offset_variances : ndarray of shape (2,)
        The changes of level and slope that would recalibrate the risks, and their variances.
    calibration : dict
        The calibration metrics of the risks that users see, where there are enough events.
    case_mix : CaseMix or None
    """

    weight: float
    gradient: Floats
    residual: Number
    variance: Number
    sensitivity: Floats
    offsets: Floats
    offset_variances: Floats
    calibration: dict[str, float] = {}
    case_mix: CaseMix | None = None

    @classmethod
    def of(
        cls,
        scores: RiskScores,
        labels: IntArray,
        patients: Patients,
        centre: float,
        min_cell: int,
        are_real: bool = True,
    ) -> Self:
        """Summarise a site whose cases all have `labels`. `centre` is the source's.

        Unless the labels `are_real`, they are stand-ins, which say nothing of the predictors.
        """
        log_odds = scores.log_odds
        risk = scores.calibrated_risk
        enough = can_rank(patients.count_with(labels == 1), patients.count, min_cell)
        # A patient's rows may share one outcome, so each patient counts as one case.
        rows_per_patient = scores.n / patients.count

        cell = cases_per_cell(patients, min_cell)
        terms = _design(scores, cell)
        gradient = np.zeros(terms.shape[1])
        if enough and are_real:
            grouped = microaggregated(terms, np.maximum(terms.std(axis=0), _MIN_DEVIATION), cell)
            gradient = (labels - risk) @ grouped
        weights = risk * (1 - risk)

        expected = auc_statistic(log_odds, risk).by_patient(patients)
        assert expected.gradient is not None
        events = int(np.clip(labels.sum(), 1, len(labels) - 1))
        as_observed = auc_variance(expected.value, events, len(labels) - events)
        as_expected = auc_variance(expected.value, risk.sum(), (1 - risk).sum())

        slope_term = log_odds - centre if enough else np.zeros(scores.n)
        design = np.column_stack([np.ones(scores.n), slope_term])
        fit = fit_logistic(design, labels, _RIDGE, offset=log_odds)
        return cls(
            weight=weights.sum() / rows_per_patient if enough and are_real else 0,
            gradient=rounded(gradient / rows_per_patient),
            residual=round(auc(log_odds, labels) - expected.value, 3) if enough else np.nan,
            variance=expected.outcome_variance * as_observed / as_expected,
            sensitivity=(expected.gradient * weights) @ terms,
            offsets=fit.coefficients.round(2),
            offset_variances=rounded(np.diag(fit.covariance) * rows_per_patient, 2),
            calibration=_calibration_metrics(scores.risk, labels) if enough else {},
            case_mix=CaseMix.of(terms[:, 1:], patients.count) if enough else None,
        )


def _calibration_metrics(risk: FloatArray, labels: IntArray) -> dict[str, float]:
    events = labels.astype(float)
    values = {
        "oe_ratio": calibration.observed_over_expected(risk, events).value,
        "calibration_slope": calibration.calibration_slope(risk, events).value,
        "brier": calibration.brier_score(risk, events).value,
    }
    return {name: round(value, 2) for name, value in values.items() if np.isfinite(value)}


class SiteEffects(Record):
    """What to expect of the model's errors at a new site.

    Attributes
    ----------
    sites : int
        The number of known sites that had enough events to measure an AUC.
    centre : float
        The log odds about which the slope turns.
    weights : ndarray of shape (n_terms,)
        d · weights is what the model's log odds miss.
    auc, level, slope : Prediction
        The AUC's residual, and the changes of level and slope that would recalibrate the risks.
    """

    sites: int
    centre: float
    weights: Floats
    auc: Prediction
    level: Prediction
    slope: Prediction


def fit_site_effects(
    federation: FederationMoments, others: Sequence[SiteEvidence], source_is_trusted: bool = True
) -> SiteEffects:
    """Fit the missed effects, and a random-effects model each for the AUC, level and slope.

    Each site's AUC residual is taken under weights that were fitted without that site.

    Parameters
    ----------
    others : sequence of SiteEvidence
        The labelled sites, without the target.
    source_is_trusted : bool
        False if the target's own labels helped to calibrate the model. The calibration then says
        nothing about the target, and only `others` do.
    """

    def stacked(field: str, width: int = 1) -> FloatArray:
        return np.array([getattr(site, field) for site in others]).reshape(len(others), width)

    def predicted(
        offsets: FloatArray, variances: FloatArray, source_error: float, scale: float
    ) -> Prediction:
        start = 0.0
        if not source_is_trusted and len(offsets):
            start = float(np.average(offsets, weights=1 / (variances + scale**2)))
        found = predict_new_site(offsets - start, variances, source_error, scale)
        prior = predict_new_site(offsets[:0], variances[:0], source_error, scale)
        # A spread is measured from the differences between sites, so the first site adds nothing.
        floor = prior.variance * _PRIOR_SITES / (_PRIOR_SITES + max(len(offsets) - 1, 0))
        return Prediction(mean=start + found.mean, variance=max(found.variance, floor))

    terms = len(federation.moments)
    gradients = stacked("gradient", terms)
    weights = stacked("weight")
    from_all, *without_each = _missed_effects(
        federation.moments,
        np.vstack([gradients.sum(axis=0), gradients.sum(axis=0) - gradients]),
        np.vstack([weights.sum(), weights.sum() - weights]),
    )
    explained = (stacked("sensitivity", terms) * np.reshape(without_each, (-1, terms))).sum(axis=1)
    residuals = stacked("residual")[:, 0] - explained
    auc_variances = stacked("variance")[:, 0]
    known = ~np.isnan(residuals) & (auc_variances > 0)
    levels, slopes = stacked("offsets", 2).T
    level_variances, slope_variances = stacked("offset_variances", 2).T
    return SiteEffects(
        sites=int(known.sum()),
        centre=federation.centre,
        weights=from_all,
        auc=predicted(residuals[known], auc_variances[known], federation.auc_error, _AUC_SPREAD),
        level=predicted(levels, level_variances, federation.level_error, _LEVEL_SPREAD),
        slope=predicted(
            slopes[known], slope_variances[known], federation.slope_error, _SLOPE_SPREAD
        ),
    )


def _missed_effects(moments: FloatArray, gradients: FloatArray, weights: FloatArray) -> FloatArray:
    """One ridge-penalised Newton step for each row of `gradients`, with the source's curvature.

    Only what the predictors say beyond the log odds is used, so the level and slope stay as they
    are. The source's own rows count as evidence that nothing was missed.
    """
    total = moments[0, 0]
    if total <= 0:
        return np.zeros_like(gradients)
    explained = np.linalg.lstsq(moments[:2, :2], moments[:2, 2:], rcond=1e-10)[0]
    variances = np.diag(moments)[2:] / total - (moments[0, 2:] / total) ** 2
    deviation = np.sqrt(np.maximum(variances, _MIN_DEVIATION**2))
    beyond = np.vstack([-explained, np.eye(len(deviation))]) / deviation
    curvatures, axes = np.linalg.eigh(beyond.T @ moments @ beyond / total)
    basis = beyond @ axes
    shrunk = gradients @ basis / ((weights + total) * curvatures + _MISSED_EFFECT**-2)
    return np.asarray(shrunk @ basis.T)

"""Figures of the risks themselves, and of acting on them. They are no shares, and need labels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.records import FloatArray, IntArray


@dataclass(frozen=True)
class ForecastMetric:
    label: str
    meaning: str
    digits: int

    def format(self, value: float) -> str:
        return "–" if math.isnan(value) else f"{value:.{self.digits}f}"


FORECAST_METRICS = {
    "oe_ratio": ForecastMetric(
        "observed over expected", "1 is ideal. Under 1, the risks are too high.", 2
    ),
    "calibration_slope": ForecastMetric(
        "calibration slope", "1 is ideal. Under 1, the risks are too extreme.", 2
    ),
    "brier": ForecastMetric("Brier score", "The risks' mean squared error. Lower is better.", 3),
    "net_benefit": ForecastMetric(
        "net benefit", "Outcomes found for each patient, less false alarms at their cost.", 3
    ),
}


@dataclass(frozen=True)
class Forecasts:
    """Each case's log odds of the outcome, and the risk at which one acts."""

    log_odds: FloatArray
    threshold: float

    @property
    def risk(self) -> FloatArray:
        return np.asarray(special.expit(self.log_odds))


def benefits(risk: FloatArray, outcomes: FloatArray | IntArray, threshold: float) -> FloatArray:
    """Each case's term of the net benefit (Vickers and Elkin, 2006)."""
    return np.where(risk >= threshold, (outcomes - threshold) / (1 - threshold), 0)


def fit_logistic(
    terms: FloatArray, labels: IntArray, offset: FloatArray, ridge: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Coefficients and their covariance, by damped Newton steps, with this prior precision."""
    coefficients = np.zeros(terms.shape[1])
    for _ in range(100):
        risk = special.expit(offset + terms @ coefficients)
        covariance = np.linalg.inv(terms.T * (risk * (1 - risk)) @ terms + ridge)
        step = covariance @ ((labels - risk) @ terms - ridge @ coefficients)
        coefficients += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return coefficients, covariance


def calibration_slope(log_odds: FloatArray, labels: IntArray) -> tuple[float, float]:
    """The slope of the outcome on the log odds, and its variance. NaN if they do not overlap."""
    ones, zeros = log_odds[labels == 1], log_odds[labels == 0]
    if not (len(ones) and len(zeros) and ones.min() < zeros.max() and zeros.min() < ones.max()):
        return math.nan, math.nan
    terms = np.column_stack([np.ones(len(labels)), log_odds - log_odds.mean()])
    offsets, covariance = fit_logistic(terms, labels, log_odds, 1e-12 * np.eye(2))
    return 1 + float(offsets[1]), float(covariance[1, 1])

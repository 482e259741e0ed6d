"""Fitting the level and slope of the risks to one site."""

import numpy as np
import scipy
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.risk.site_evidence import SiteEffects
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray, Record
from fedgauge.scores import RiskScores

# The prior standard deviations of the level and the slope, however alike the known sites were.
_MIN_PRIOR_SD = (0.3, 0.1)
_MIN_SLOPE = 0.05  # the risks keep their order


@declares("A site's change to the level and slope of the risks.")
class Recalibration(Record):
    """New log odds = old + level + slope · (old − centre).

    Attributes
    ----------
    fitted_on : Sketch or None
        The patients whose labels it was fitted on.
    earlier_fits : list of Sketch
        Those of the recalibrations that it replaced.
    evidence : dict
        What the site's labels showed of each metric, at the release's own threshold.
    """

    level: float
    slope: float
    centre: float
    fitted_on: Sketch | None = None
    earlier_fits: list[Sketch] = []
    evidence: dict[str, Measurement] = {}

    def apply(self, log_odds: FloatArray) -> FloatArray:
        """Recalibrate log odds that were calibrated on the source."""
        return log_odds + self.level + self.slope * (log_odds - self.centre)

    def risk(self, log_odds: FloatArray) -> FloatArray:
        """The recalibrated risk, from log odds that were calibrated on the source."""
        return np.asarray(special.expit(self.apply(log_odds)))

    @property
    def sketches(self) -> list[Sketch]:
        """Those of all the patients whose labels the release has learnt from at this site."""
        return [*self.earlier_fits, *filter(None, [self.fitted_on])]


def to_labels(
    scores: RiskScores,
    labels: IntArray,
    patients: Patients,
    effects: SiteEffects,
    kept_slope: float | None,
) -> Recalibration:
    """Fit the level and, unless one is kept, the slope to a site's labels. -1 marks unknown ones.

    The prior is what the known sites lead one to expect, so a few labels move the risks little.
    """
    with_slope = kept_slope is None
    known = labels >= 0
    log_odds = scores.log_odds[known]
    slope_term = log_odds - effects.centre if with_slope else np.zeros(len(log_odds))
    prior_mean = [effects.level.mean, effects.slope.mean if with_slope else 0]
    prior_sd = np.maximum([effects.level.sd, effects.slope.sd], _MIN_PRIOR_SD)
    rows_per_patient = known.sum() / patients.count_with(known)
    level, slope = fit_logistic(
        np.column_stack([np.ones(len(log_odds)), slope_term]),
        labels[known],
        rows_per_patient / prior_sd**2,
        prior_mean=prior_mean,
        offset=log_odds + (kept_slope or 0) * (log_odds - effects.centre),
        lower_bounds=[None, _MIN_SLOPE - 1],
    ).coefficients.round(3)
    return Recalibration(level=level, slope=kept_slope or slope, centre=effects.centre)


def to_prevalence(scores: RiskScores, prevalence: float, kept_slope: float) -> Recalibration:
    """Move the level until the mean risk of these patients equals the prevalence."""

    def at(level: float) -> Recalibration:
        return Recalibration(level=level, slope=kept_slope, centre=0)

    return at(
        scipy.optimize.brentq(lambda x: at(x).risk(scores.log_odds).mean() - prevalence, -200, 200)
    )

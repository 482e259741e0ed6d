"""What is known of a risk model from labelled data: as a release stores it, and for one target."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.risk.case_mix import KnownCaseMix
from fedgauge.estimators.risk.ofa import Point, Profile
from fedgauge.estimators.risk.recalibration import Recalibration
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import (
    FederationMoments,
    SiteEffects,
    SiteEvidence,
    fit_site_effects,
)
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.records import Arrays, FloatArray, Floats, Number, Record
from fedgauge.scores import RiskScores


class RiskSource(Record):
    """All that the estimators know of a risk model. The target's own labels have no part in it.

    Attributes
    ----------
    effects : SiteEffects
        What to expect of the model's errors at the target.
    case_mix : KnownCaseMix
    input_names : list of str
        The column that each of the model's inputs comes from.
    importance : ndarray of shape (n_inputs,)
        How much each input counts in the distance between two case mixes.
    calibration_ranges : dict
        For each calibration metric: the number of other sites, and their 5th and 95th percentiles.
    measured : list of dict
        The metrics at each other labelled site.
    points : list of Point
        Those of them that OFA's line is fitted on.

    The other attributes are those of `RiskSummary`.
    """

    effects: SiteEffects
    case_mix: KnownCaseMix
    input_names: list[str]
    importance: Floats
    calibration_ranges: dict[str, tuple[int, float, float]]
    threshold: float
    validation: dict[str, Number]
    federation_auc: Number
    measured: list[dict[str, Number]]
    profiles: list[Profile]
    points: list[Point]
    recalibration: Recalibration | None
    encoder: Arrays = Field(default={}, exclude=True)

    def recalibrated(self, scores: RiskScores) -> RiskScores:
        """The scores with their log odds recalibrated for the site, if the release was."""
        if self.recalibration is None:
            return scores
        return replace(scores, log_odds=self.recalibration.apply(scores.log_odds))

    def without_other_sites(self) -> Self:
        """A copy with no single site's figures, which `auto` does not need."""
        return self.model_copy(update={"measured": [], "profiles": [], "points": []})


@declares("Whether the score is a probability, and the share of patients with the commonest score.")
class ScoreProfile(Record):
    """What a vendor's score looked like in the validation data.

    Attributes
    ----------
    is_probability : bool
        Whether it lay between 0 and 1. It is then the risk that users see.
    whole_numbers : bool
        Whether every score was a whole number.
    largest_tie : float
        The share of patients who had the commonest score, or NaN if that is not known.
    """

    is_probability: bool
    whole_numbers: bool = False
    largest_tie: Number = math.nan

    @classmethod
    def of(cls, scores: FloatArray) -> Self:
        """Describe scores of which none is missing, apart from their ties."""
        whole_numbers = bool((scores == np.floor(scores)).all())
        is_probability = not whole_numbers and scores.min() >= 0 and scores.max() <= 1
        return cls(is_probability=bool(is_probability), whole_numbers=whole_numbers)


class RiskSummary(Record):
    """A release's aggregates from its source and from labelled outside sites: its source.json.

    Attributes
    ----------
    threshold : float
        The risk at which a patient is flagged.
    gain : dict
        How much the model relies on each column. The values sum to one.
    validation : dict
        The metrics on the validation rows.
    federation_auc : float
        The mean of the source sites' validation AUCs, for OFA's score.
    profiles : list of Profile
        The source sites' predictors in aggregate, for OFA and the data checks.
    evidence, measured, points : dict
        By labelled outside site: its sums for `auto`, its metrics, and its point on OFA's line.
    relations : Relations or None
        How the predictors correlate. Without it, that data check is skipped.
    score_column, score_profile : str and ScoreProfile, or None
        For a release from a vendor's scores. The other columns are then optional in an export.
    fitted_on : list of Sketch
        The patients that the model was trained or calibrated on.
    encoder : dict of ndarray
        OFA's encoder, which has a file of its own.
    """

    threshold: float
    gain: dict[str, float]
    validation: dict[str, Number]
    federation_auc: Number
    federation: FederationMoments
    profiles: list[Profile]
    evidence: dict[str, SiteEvidence]
    measured: dict[str, dict[str, Number]]
    points: dict[str, Point]
    relations: Relations | None = None
    score_column: str | None = None
    score_profile: ScoreProfile | None = None
    fitted_on: list[Sketch] = []
    recalibration: Recalibration | None = None
    encoder: Arrays = Field(default={}, exclude=True)

    def source_for(
        self, site: str | None, input_names: list[str], has_predictors: bool = True
    ) -> RiskSource:
        """Prepare what the estimators may know about a target, leaving out its own labels.

        Parameters
        ----------
        site : str or None
            The target's name, if it may be one of the labelled sites.
        input_names : list of str
            The column that each of the model's inputs comes from.
        has_predictors : bool
            False if the target lacks some of the optional columns of a release from scores.
        """
        others = [evidence for name, evidence in self.evidence.items() if name != site]
        mixes = [evidence.case_mix for evidence in others if evidence.case_mix]
        if mixes:
            case_mix = KnownCaseMix.of(mixes)
        else:
            source = self.federation
            case_mix = KnownCaseMix.of_log_odds(source.centre, source.log_odds_deviation)
        return RiskSource(
            effects=self._effects(site, others, has_predictors),
            case_mix=case_mix,
            input_names=input_names,
            importance=self._importance(input_names),
            calibration_ranges={} if self.recalibration else self._calibration_ranges(site),
            threshold=self.threshold,
            validation=self.validation,
            federation_auc=self.federation_auc,
            measured=[values for name, values in self.measured.items() if name != site],
            profiles=self.profiles,
            points=[point for name, point in self.points.items() if name != site],
            recalibration=self.recalibration,
            encoder=self.encoder,
        )

    def _effects(
        self, site: str | None, others: list[SiteEvidence], has_predictors: bool
    ) -> SiteEffects:
        federation = self.federation
        if not has_predictors:  # with no curvature, no effect of a predictor is fitted
            federation = federation.model_copy(update={"moments": 0 * federation.moments})
        helped_to_calibrate = self.score_column is not None and site in self.evidence
        effects = fit_site_effects(federation, others, source_is_trusted=not helped_to_calibrate)
        if (fitted := self.recalibration) is None:
            return effects
        # A recalibration is the best knowledge of this site's level and slope.
        level = fitted.level + fitted.slope * (effects.centre - fitted.centre)
        return effects.model_copy(
            update={
                "level": effects.level.model_copy(update={"mean": level}),
                "slope": effects.slope.model_copy(update={"mean": fitted.slope}),
            }
        )

    def _importance(self, input_names: list[str]) -> Floats:
        """A column's gain, shared among its inputs. A vendor's score counts as the log odds."""
        gain = {name: value for name, value in self.gain.items() if name != self.score_column}
        shares = np.array([gain.get(name, 0) / input_names.count(name) for name in input_names])
        return np.asarray(shares / (shares.sum() or 1))

    def _calibration_ranges(self, site: str | None) -> dict[str, tuple[int, float, float]]:
        by_metric: dict[str, list[float]] = {}
        for name in self.measured:
            if name != site and name in self.evidence:
                for metric, value in self.evidence[name].calibration.items():
                    by_metric.setdefault(metric, []).append(value)
        return {
            metric: (
                len(values),
                float(np.quantile(values, 0.05)),
                float(np.quantile(values, 0.95)),
            )
            for metric, values in by_metric.items()
        }

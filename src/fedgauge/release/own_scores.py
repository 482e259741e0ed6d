"""Predictors for a model that has no release: a column of scores, or a predictions file."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.classifier.probe import cross_fitted
from fedgauge.estimators.classifier.source import ClassSummary, temperatures_of
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.positive_class import classifier_outcome
from fedgauge.inputs.cases.predictions import PredictionCases
from fedgauge.inputs.cases.rows import Export
from fedgauge.inputs.cases.tables import TableCases, risk_outcome
from fedgauge.inputs.predictions import Predictions
from fedgauge.inputs.tables.follow_up import EVENT, Horizon
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.score_layout import LABEL, SCORE
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.outcomes.base import OutcomeType
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Covariates, RiskScores

# A score in points says nothing of the risk. To design an audit, its log odds are guessed to be
# normal, with the prevalence (about 17%) and the AUC (about 0.78) of a typical clinical score.
_GUESSED_LEVEL = -2.0
_GUESSED_SPREAD = 1.2
_QUANTILES = (np.arange(200) + 0.5) / 200

# If nearly all scores lie between 0 and 1, the others are faults, for the data checks to report.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class OwnScore:
    """Reads one column of scores, and flags at `threshold`, in its own units. See `Predictor`."""

    threshold: float | None

    @property
    def summary(self) -> NoSource:
        return NoSource()

    def read(self, data: Export, roles: Roles) -> TableCases:
        name = roles.score_column or SCORE
        scores, account = read_scores(data.table, name, allow_text=True)
        table = data.table.with_column(name, scores, account)
        horizon = None
        if roles.horizon is not None:
            horizon = Horizon.stated(roles.horizon, roles.time_column)
        schema = TableSchema(
            columns=[Column(name=table.require(name), kind="number", missing=0)],
            outcome=Outcome(column=LABEL if horizon is None else EVENT),
        )
        return TableCases(replace(data, table=table), schema, roles, horizon, is_scored=True)

    def outcome(self, cases: TableCases, roles: Roles) -> Binary:
        given = cases.given_scores
        given = given[np.isfinite(given)]
        gives_risk = is_probability(given)
        if gives_risk:
            require_fraction("threshold", self.threshold)
        elif self.threshold is not None and len(given):
            is_fraction = 0 < self.threshold < 1 and ScoreProfile.of(given).whole_numbers
            if (is_fraction and given.max() > 1) or not np.isfinite(self.threshold):
                raise InputError(
                    f"The threshold is {self.threshold:g}. Give it in the units of the score "
                    f'"{cases.schema.columns[0].name}", which runs from {given.min():g} to '
                    f"{given.max():g}."
                )
        return risk_outcome(cases, roles, self.threshold is not None, gives_risk)

    def scores(self, cases: TableCases) -> RiskScores:
        """Without a threshold, half the cases are flagged until `at_threshold` sets one."""
        given = cases.given_scores
        is_scored = np.isfinite(given)
        known = given[is_scored] if is_scored.any() else np.zeros(1)
        quantiles = np.quantile(known[:: len(known) // 50_000 + 1], _QUANTILES)
        median = float(quantiles[len(quantiles) // 2])
        raw = np.where(is_scored, given, median)
        risk = np.clip(raw, 0, 1) if is_probability(known) else None
        scores = RiskScores(
            raw=raw,
            log_odds=_guessed_log_odds(raw, quantiles) if risk is None else log_odds_of(risk),
            threshold=np.nan,
            covariates=Covariates.none(len(raw)),
            delivered_risk=risk,
        )
        return at_threshold(scores, median if self.threshold is None else self.threshold)

    def predictions(self, cases: TableCases) -> pd.DataFrame:
        raise InputError("Without a release, the scores are all the predictions that there are.")


def is_probability(scores: FloatArray) -> bool:
    """Whether scores, of which none is missing, are risks."""
    inside = scores[(scores >= 0) & (scores <= 1)]
    return len(inside) > _NEARLY_ALL * len(scores) and ScoreProfile.of(inside).is_probability


def at_threshold(scores: RiskScores, threshold: float) -> RiskScores:
    """The same scores of a model without a release, flagged at `threshold`."""
    risk = np.nan if scores.delivered_risk is None else threshold
    return replace(scores, threshold=risk, raw_threshold=threshold)


def _guessed_log_odds(raw: FloatArray, quantiles: FloatArray) -> FloatArray:
    distinct, tie = np.unique(quantiles, return_inverse=True)
    shares = np.bincount(tie, _QUANTILES) / np.bincount(tie)
    return _GUESSED_LEVEL + _GUESSED_SPREAD * np.interp(raw, distinct, special.ndtri(shares))


@dataclass(frozen=True)
class PredictionsFile:
    """The checkpoints' outputs in a predictions file. See `Predictor`."""

    given: Predictions
    threshold: float | None

    @cached_property
    def _with_opinion(self) -> Predictions:
        """A single model gets a second opinion from its features, if the file has none."""
        given = self.given
        validation, target = given.id_outputs, given.ood_outputs
        if len(validation.preds) > 1 or validation.auxiliary or not validation.has_logits:
            return given
        if validation.features is None or target.features is None:
            return given
        fitted = cross_fitted(
            validation.features, given.id_labels, Patients(validation.n), validation.classes, 1
        )
        if fitted is None:
            return given
        return replace(
            given,
            id_outputs=replace(validation, auxiliary=(fitted[1],)),
            ood_outputs=replace(target, auxiliary=(fitted[0].logits(target.features),)),
        )

    @cached_property
    def summary(self) -> ClassSummary:
        given = self._with_opinion
        return ClassSummary.of_cases(
            given.lineage, given.id_outputs, given.id_labels, given.id_client
        )

    def read(self, data: object, roles: Roles) -> PredictionCases:
        return PredictionCases(self.given, roles)

    def outcome(self, cases: PredictionCases, roles: Roles) -> OutcomeType:
        require_fraction("threshold", self.threshold)
        has_logits = self.given.ood_outputs.has_logits
        if self.threshold is not None and not has_logits:
            raise InputError(
                f"{self.given.name}: a threshold needs logits or probabilities, not classes."
            )
        return classifier_outcome(
            cases.class_names, cases.positive, self.threshold, has_logits=has_logits
        )

    def scores(self, cases: PredictionCases) -> ClassScores:
        temperatures = temperatures_of(self.summary.references)
        return replace(self._with_opinion.ood_outputs, temperatures=temperatures)

    def predictions(self, cases: PredictionCases) -> pd.DataFrame:
        raise InputError("A predictions file holds its predictions already.")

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
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs.cases.cases import ROW, Cases
from fedgauge.inputs.cases.given_scores import read_given_scores, require_on_scale
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.predictions import Predictions
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.patients import Patients
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Covariates, RiskScores

# A score in points says nothing of the risk. To design an audit, its log odds are guessed to be
# normal, with the prevalence (about 17%) and the AUC (about 0.78) of a typical clinical score.
_GUESSED_LEVEL = -2.0
_GUESSED_SPREAD = 1.2
_QUANTILES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class ScoreColumn:
    """Reads one column of scores. See `Predictor`.

    Attributes
    ----------
    threshold : float or None
        The score at which a patient is flagged. Without it, half of them are.
    """

    threshold: float | None
    summary = NoSource()
    coding = Outcome(column=LABEL)

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        assert isinstance(data, Cases)
        given, account = read_given_scores(data.table, plan.score_column, plan.score_scale)
        require_on_scale(given, plan.score_scale, data.table.source)
        return data.with_scores(given, account)

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        given = cases.scores
        assert given is not None
        known = given.values[given.is_scored, 0]
        if given.are_probabilities:
            require_fraction("threshold", self.threshold)
        elif self.threshold is not None and len(known):
            is_fraction = 0 < self.threshold < 1 and ScoreProfile.of(known).whole_numbers
            if is_fraction and known.max() > 1:
                raise InputError(
                    f"The threshold is {self.threshold:g}. Give it in the units of the score "
                    f'"{given.columns[0]}", which runs from {known.min():g} to {known.max():g}.'
                )
        return ModelOutputs(
            gives_risk=given.are_probabilities,
            threshold=self.threshold,
            has_threshold=self.threshold is not None,
        )

    def scores(self, cases: Cases) -> RiskScores:
        assert cases.scores is not None
        given = cases.scores.values[:, 0]
        is_scored = cases.scores.is_scored
        known = given[is_scored] if is_scored.any() else np.zeros(1)
        quantiles = np.quantile(known[:: len(known) // 50_000 + 1], _QUANTILES)
        median = float(quantiles[len(quantiles) // 2])
        raw = np.where(is_scored, given, median)
        risk = np.clip(raw, 0, 1) if cases.scores.are_probabilities else None
        threshold = median if self.threshold is None else self.threshold
        return RiskScores(
            raw=raw,
            log_odds=_guessed_log_odds(raw, quantiles) if risk is None else log_odds_of(risk),
            threshold=np.nan if risk is None else threshold,
            covariates=Covariates.none(len(raw)),
            delivered_risk=risk,
            raw_threshold=threshold,
            stays=cases.stays,
        )

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        raise InputError("This model's scores are all the predictions that there are.")


def _guessed_log_odds(raw: FloatArray, quantiles: FloatArray) -> FloatArray:
    distinct, tie = np.unique(quantiles, return_inverse=True)
    shares = np.bincount(tie, _QUANTILES) / np.bincount(tie)
    return _GUESSED_LEVEL + _GUESSED_SPREAD * np.interp(raw, distinct, special.ndtri(shares))


@dataclass(frozen=True)
class PredictionsFile:
    """The checkpoints' outputs in a predictions file. See `Predictor`."""

    given: Predictions
    threshold: float | None
    coding = Outcome(column=LABEL)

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

    def read(self, data: object, plan: Plan) -> Cases:
        """The file's target labels give only the column ``truth``, so its cases have none."""
        given = self.given
        rows = pd.DataFrame(index=pd.RangeIndex(1, given.ood_outputs.n + 1))
        *others, last = given.lineage.evaluated()
        account = given.account
        if others and last != GLOBAL:
            text = f'There is no global model, so any verdict is on the last one, model "{last}".'
            account += (Message("last_model", text, "note"),)
        cases = Cases.of_table(Table(rows, given.name, ROW, account), id_column=None)
        return replace(cases, unit="cases", values=given.ood_outputs.preds.T)

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        require_fraction("threshold", self.threshold)
        has_logits = self.given.ood_outputs.has_logits
        if self.threshold is not None and not has_logits:
            raise InputError(
                f"{self.given.name}: a threshold needs logits or probabilities, not classes."
            )
        names = self.given.class_names
        positive = positive_class(names, plan.positive_class)
        return ModelOutputs(names, positive, has_logits, threshold=self.threshold)

    def scores(self, cases: Cases) -> ClassScores:
        temperatures = temperatures_of(self.summary.references)
        return replace(self._with_opinion.ood_outputs, temperatures=temperatures)

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        raise InputError("A predictions file holds its predictions already.")

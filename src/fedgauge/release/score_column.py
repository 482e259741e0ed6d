"""A release of anyone's model, and its predictor: a column of scores in the export."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.score_scale import ScoreScale
from fedgauge.estimators.risk.source import RiskSummary, ScoreProfile
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.given_scores import read_given_scores, require_on_scale
from fedgauge.inputs.cases.reading import Data, read_cases, require_any_column
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray, Json
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import Covariates, RiskScores


@declares(
    "The threshold, each column's importance, and the metrics on the validation data and at "
    "each labelled site."
)
class ScoreSummary(RiskSummary):
    """The source.json of a release from scores. The score is the first column of the schema.

    Attributes
    ----------
    scale, calibration : ScoreScale and Calibration
        What turns a score into fedgauge's calibrated risk.
    score_threshold : float or None
        The score at which a patient is flagged. A recalibrated release has none: it flags at the
        risk `threshold`.
    images : dict or None
        The `ImageSchema` of the validation images, if the table named them.
    """

    score_profile: ScoreProfile
    scale: ScoreScale
    calibration: Calibration
    score_threshold: float | None
    images: Json | None = None


@dataclass(frozen=True)
class ScoreModel:
    """How a vendor's score becomes a risk and a decision. See `ScoreSummary`."""

    scale: ScoreScale
    calibration: Calibration
    profile: ScoreProfile
    score_threshold: float | None

    def log_odds(self, scores: FloatArray) -> FloatArray:
        """The calibrated log odds of some scores."""
        return self.calibration.log_odds(self.scale.margins(scores))

    def risk(self, scores: FloatArray) -> FloatArray:
        """The risk that users see: a probability unchanged, and any other score calibrated."""
        if self.profile.is_probability:
            return np.clip(scores, 0, 1)
        return self.calibration.risk(self.scale.margins(scores))

    def scores(
        self, raw: FloatArray, covariates: Covariates, threshold: float | None
    ) -> RiskScores:
        """The `raw` scores of some patients, flagged at the score `threshold`, if there is one."""
        return RiskScores(
            raw=raw,
            log_odds=self.log_odds(raw),
            threshold=np.nan if threshold is None else float(self.risk(np.array([threshold]))[0]),
            covariates=covariates,
            delivered_risk=self.risk(raw) if self.profile.is_probability else None,
            raw_threshold=threshold,
        )


class ScorePredictor:
    """Reads a vendor's scores from an export. See `Predictor`.

    `threshold` is in the score's own units. After a recalibration, a probability's own units are
    those of the new risk.
    """

    def __init__(self, release: Release, threshold: float | None = None) -> None:
        self.schema = release.read(TableSchema, SCHEMA)
        self.summary = summary = release.read(ScoreSummary, SOURCE)
        self.column = column = self.schema.columns[0]
        self.threshold = threshold
        self.usual_scale = release.card.score_scale
        self.model = ScoreModel(
            summary.scale, summary.calibration, summary.score_profile, summary.score_threshold
        )
        if summary.score_profile.is_probability:
            require_fraction("threshold", threshold)
        elif threshold is not None:
            # A fraction that is meant as a risk must not be taken for a number of points.
            is_fraction = 0 < threshold < 1 and summary.score_profile.whole_numbers
            if is_fraction or not column.low <= threshold <= column.high + column.span / 4:
                raise InputError(
                    f"The threshold is {threshold:g}. Give it in the units of the score "
                    f'"{column.name}", which is {column.expectation()}.'
                )

    @property
    def coding(self) -> Outcome:
        return self.schema.outcome

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        score, *others = (column.name for column in self.schema.columns)
        (called,) = plan.score_column or (score,)
        if not isinstance(data, Cases):
            with_images = self.summary.images is not None
            data = read_cases(data, plan, [called, *others], self.schema.id_column, with_images)
        table = data.table
        require_any_column(table, [called, *others])
        given, account = read_given_scores(table, [called], self._scale(plan))
        require_on_scale(given, plan.score_scale, table.source)
        if name_key(called) != name_key(score):
            table = replace(table, cells=table.cells.assign(**{table.find(score) or score: 0}))
        table = table.with_column(score, given.values[:, 0])
        cases = replace(data, table=table, usual_images=self.summary.images)
        return cases.with_scores(given, account).encoded_by(self.schema)

    def _scale(self, plan: Plan) -> str | None:
        """An export may give a probability in percent, but points stay points."""
        usual = self.usual_scale
        scale = plan.score_scale or usual
        if (scale == "points") != (usual == "points"):
            raise InputError(
                f"--score-scale is {scale}, but this release was made from a score on the scale "
                f'"{usual}". Leave --score-scale out, or make the release again with it.'
            )
        return scale

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        usual = self.summary.threshold
        return ModelOutputs(threshold=usual if self.threshold is None else self.threshold)

    def scores(self, cases: Cases) -> RiskScores:
        """A row without a score gets a stand-in, and is left out before anything is judged."""
        assert cases.scores is not None
        given = cases.scores.values[:, 0]
        raw = np.where(np.isfinite(given), given, self.column.quartiles[1])
        covariates = self.schema.covariates(cases.values)
        summary = self.summary
        is_a_risk = summary.recalibration is not None and summary.score_profile.is_probability
        if self.threshold is not None and not is_a_risk:
            scores = self.model.scores(raw, covariates, self.threshold)
        else:
            scores = self.model.scores(raw, covariates, summary.score_threshold)
        if summary.recalibration is None:
            return scores
        risk_threshold = self.threshold or summary.threshold
        if scores.raw_threshold is not None:
            at_threshold = self.model.log_odds(np.array([scores.raw_threshold]))
            risk_threshold = float(summary.recalibration.risk(at_threshold)[0])
        return replace(
            scores,
            delivered_risk=summary.recalibration.risk(scores.log_odds),
            threshold=risk_threshold,
        )

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        """A row has none if its score is missing, or should be a probability and is not."""
        assert cases.scores is not None
        scores = self.scores(cases)
        given = cases.scores.values[:, 0]
        is_usable = np.isfinite(given)
        if cases.scores.are_probabilities:
            is_usable &= (given >= 0) & (given <= 1)
        return pd.DataFrame({"risk": scores.risk, "flagged": scores.flagged.astype(int)})[is_usable]

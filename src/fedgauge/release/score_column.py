"""A release of anyone's model, and its predictor: a column of scores in the export."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.score_scale import ScoreScale
from fedgauge.estimators.risk.source import RiskSummary, ScoreProfile
from fedgauge.inputs.cases.base import Data, Roles
from fedgauge.inputs.cases.rows import Export
from fedgauge.inputs.cases.tables import TableCases, read_export, risk_outcome
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.follow_up import Horizon
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.outcomes.binary import Binary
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
    horizon : Horizon or None
        For a time-to-event outcome.
    images : dict or None
        The `ImageSchema` of the validation images, if the table named them.
    """

    score_profile: ScoreProfile
    scale: ScoreScale
    calibration: Calibration
    score_threshold: float | None
    horizon: Horizon | None = None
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

    def read(self, data: Data | Export, roles: Roles) -> TableCases:
        score, *others = (column.name for column in self.schema.columns)
        given = roles.score_column or score
        with_images = self.summary.images is not None
        export = read_export(data, [given, *others], self.schema.id_column, roles, with_images)
        table = export.table
        is_probability = self.summary.score_profile.is_probability
        scores, account = read_scores(table, given, probability=is_probability, allow_text=True)
        if name_key(given) != name_key(score):
            table = replace(table, cells=table.cells.assign(**{table.find(score) or score: 0}))
        export = replace(export, table=table.with_column(score, scores, account))
        return TableCases(export, self.schema, roles, self.summary.horizon, is_scored=True)

    def outcome(self, cases: TableCases, roles: Roles) -> Binary:
        return risk_outcome(cases, roles, self.threshold is not None)

    def scores(self, cases: TableCases) -> RiskScores:
        """A row without a score gets a stand-in, and is left out before anything is judged."""
        given = cases.given_scores
        raw = np.where(np.isfinite(given), given, self.column.quartiles[1])
        covariates = self.schema.covariates(cases.encoded.features)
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

    def predictions(self, cases: TableCases) -> pd.DataFrame:
        """The risk is NaN where the score is missing, or should be a probability and is not."""
        scores = self.scores(cases)
        given = cases.given_scores
        is_usable = np.isfinite(given)
        if self.summary.score_profile.is_probability:
            is_usable &= (given >= 0) & (given <= 1)
        risk = np.where(is_usable, scores.risk, np.nan)
        return pd.DataFrame({"risk": risk, "flagged": scores.flagged.astype(int)})

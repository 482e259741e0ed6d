"""A release of the ehr track, and its predictor: boosted trees."""

from pathlib import Path
from typing import Literal

import pandas as pd

from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import RiskScores
from fedgauge.store.tensors import read_tensors

MODEL, ENCODER = "model.json", "encoder.safetensors"


class TreeSummary(RiskSummary):
    """source.json: the source summary, and what turns the trees' output into a risk."""

    missing: Literal["native", "extra_value"]
    calibration: Calibration


class TreePredictor:
    def __init__(self, release: Release, threshold: float | None = None) -> None:
        self.release, self.schema = release, release.read(TableSchema, SCHEMA)
        encoder = read_tensors(release.file(ENCODER))[0]
        self.summary = release.read(TreeSummary, SOURCE).model_copy(update={"encoder": encoder})
        self.threshold = threshold or self.summary.threshold

    def read(self, data: Path | pd.DataFrame, roles: Roles) -> TableCases:
        return TableCases(data, self.schema, roles)

    def scores(self, cases: TableCases) -> RiskScores:
        model, features = self.release.file(MODEL).read_bytes(), cases.encoded.features
        margins = forest.margins(model, features, self.summary.missing)
        log_odds = self.summary.calibration.log_odds(margins)
        return self.summary.scores(
            margins, log_odds, self.threshold, self.schema.covariates(features)
        )

    def predictions(self, cases: TableCases) -> pd.DataFrame:
        scores = self.scores(cases)
        return pd.DataFrame({"risk": scores.risk, "flagged": scores.flagged.astype(int)})

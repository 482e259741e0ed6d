"""A release of the ehr track, and its predictor: boosted trees."""

from typing import Literal

import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import require_fraction
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Data, Roles
from fedgauge.inputs.cases.tables import TableCases, read_export, risk_outcome
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.outcomes.binary import Binary
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import RiskScores
from fedgauge.store.tensors import read_tensors

MODEL = "model.json"
ENCODER = "encoder.safetensors"


@declares(
    "The threshold, each column's importance, and the metrics on the validation data and at "
    "each labelled site."
)
class TreeSummary(RiskSummary):
    """The source.json of a federation's trees: it also says how their output becomes a risk."""

    missing: Literal["native", "extra_value"]
    calibration: Calibration


class TreePredictor:
    """Runs a release's trees on an export, flagging at the risk `threshold`. See `Predictor`."""

    def __init__(self, release: Release, threshold: float | None = None) -> None:
        require_fraction("threshold", threshold)
        self.release = release
        self.threshold = threshold
        self.schema = release.read(TableSchema, SCHEMA)
        encoder = read_tensors(release.file(ENCODER))[0]
        self.summary = release.read(TreeSummary, SOURCE).model_copy(update={"encoder": encoder})

    def read(self, data: Data, roles: Roles) -> TableCases:
        names = [column.name for column in self.schema.columns]
        export = read_export(data, names, self.schema.id_column, roles)
        return TableCases(export, self.schema, roles)

    def outcome(self, cases: TableCases, roles: Roles) -> Binary:
        return risk_outcome(cases, roles, self.threshold is not None)

    def scores(self, cases: TableCases) -> RiskScores:
        summary = self.summary
        features = cases.encoded.features
        margins = forest.margins(self.release.file(MODEL).read_bytes(), features, summary.missing)
        log_odds = summary.calibration.log_odds(margins)
        return RiskScores(
            raw=margins,
            log_odds=log_odds,
            threshold=self.threshold or summary.threshold,
            covariates=self.schema.covariates(features),
            delivered_risk=summary.recalibration.risk(log_odds) if summary.recalibration else None,
        )

    def predictions(self, cases: TableCases) -> pd.DataFrame:
        scores = self.scores(cases)
        return pd.DataFrame({"risk": scores.risk, "flagged": scores.flagged.astype(int)})

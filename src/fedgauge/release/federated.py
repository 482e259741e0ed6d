"""A release of a federation's model for a table, and its predictor."""

from typing import Literal

import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import require_fraction
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.reading import Data, read_cases, require_any_column
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.value_account import lacks_every_predictor
from fedgauge.models import logistic
from fedgauge.models.trees import forest
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.plans.options import Plan
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import RiskScores
from fedgauge.store.tensors import read_tensors

TREES = "model.json"
COEFFICIENTS = "coefficients.safetensors"
ENCODER = "encoder.safetensors"


@declares(
    "The threshold, each column's importance, and the metrics on the validation data and at "
    "each labelled site."
)
class FederatedSummary(RiskSummary):
    """The source.json of a federation's model: it also says how the output becomes a risk."""

    missing: Literal["native", "extra_value"]
    calibration: Calibration


class FederatedPredictor:
    """Runs a release's model on an export, flagging at the risk `threshold`. See `Predictor`."""

    def __init__(self, release: Release, threshold: float | None = None) -> None:
        require_fraction("threshold", threshold)
        self.release = release
        self.threshold = threshold
        self.schema = release.read(TableSchema, SCHEMA)
        self.summary = release.read(FederatedSummary, SOURCE)
        if ENCODER in release.manifest.files:  # a private study trains none
            encoder = read_tensors(release.file(ENCODER))[0]
            self.summary = self.summary.model_copy(update={"encoder": encoder})

    @property
    def coding(self) -> Outcome:
        return self.schema.outcome

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        names = [column.name for column in self.schema.columns]
        if not isinstance(data, Cases):
            numeric = [column.name for column in self.schema.columns if column.kind == "number"]
            data = read_cases(data, plan, names, self.schema.id_column, numeric=numeric)
        require_any_column(data.table, names)
        return data.encoded_by(self.schema)

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        return ModelOutputs(threshold=self.threshold or self.summary.threshold)

    def scores(self, cases: Cases) -> RiskScores:
        summary = self.summary
        covariates = self.schema.covariates(cases.values)
        if self.release.card.model_kind == "logistic":
            model = read_tensors(self.release.file(COEFFICIENTS))[0]
            margins = logistic.margins(model["coefficients"], covariates)
        else:
            trees = self.release.file(TREES).read_bytes()
            margins = forest.margins(trees, cases.values, summary.missing)
        log_odds = summary.calibration.log_odds(margins)
        return RiskScores(
            raw=margins,
            log_odds=log_odds,
            threshold=self.threshold or summary.threshold,
            covariates=covariates,
            delivered_risk=summary.recalibration.risk(log_odds) if summary.recalibration else None,
        )

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        """A row with no predictor filled in has no prediction."""
        assert cases.encoded is not None
        scores = self.scores(cases)
        table = pd.DataFrame({"risk": scores.risk, "flagged": scores.flagged.astype(int)})
        return table[~lacks_every_predictor(cases.table, cases.encoded, self.schema)]

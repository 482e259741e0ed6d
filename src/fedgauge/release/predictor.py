"""What every kind of model offers: it reads a site's cases, and turns them into scores."""

from typing import Protocol

import pandas as pd

from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.plans.options import Plan
from fedgauge.scores import Scores


class Predictor(Protocol):
    """A model, with or without a release, and at the user's threshold if there is one."""

    @property
    def summary(self) -> RiskSummary | ClassSummary | NoSource:
        """The release's aggregates of its source data."""

    @property
    def coding(self) -> Outcome:
        """The usual column of the model's outcome, and how its values are written."""

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        """Read what the model needs of a site's data. Cases are a table that has been read."""

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        """Say what the model gives for each case, after checking the threshold against that."""

    def scores(self, cases: Cases) -> Scores:
        """Run the model, and any other checkpoints that the estimators need."""

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        """The columns of `fedgauge predict`, for the cases that have a prediction, by position."""

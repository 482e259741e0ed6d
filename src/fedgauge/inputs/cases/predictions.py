"""The target cases of a predictions file. They are known only by their row numbers."""

import numpy as np
import pandas as pd

from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.inputs.cases.class_labels import read_class_labels
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.cases.rows import ROW
from fedgauge.inputs.predictions import Predictions
from fedgauge.inputs.tables.score_layout import LABEL
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.records import fingerprint_arrays


class PredictionCases(Cases):
    """The file's own target labels give only the column ``truth``, so these cases have none."""

    unit = "cases"

    def __init__(self, given: Predictions, roles: Roles) -> None:
        n = given.ood_outputs.n
        self.given = given
        self._roles = roles
        self.id_name = ROW
        self.patients = np.arange(n)
        self.ids = pd.Series(self.patients + 1)
        self.table = Table(pd.DataFrame(index=pd.RangeIndex(1, n + 1)), given.name, ROW)
        self.labels = Labels.unknown(n)
        self.label_name = LABEL
        self.class_names = given.class_names
        self.positive = positive_class(given.class_names, roles.positive_class)
        self.account = given.account

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"preds": self.given.ood_outputs.preds})[:12]

    def read_labels(self, table: Table, column: str) -> Labels:
        return read_class_labels(table, column, self.class_names, self.positive, self._roles)

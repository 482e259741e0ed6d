"""The data checks on real rows: sound sites and their subpopulations, and injected faults."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.faults import disordered_copies, faulty_copies, subpopulations
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.schema import encode
from fedgauge.inputs.tables.table import table_from_frame
from fedgauge.messages import Message
from fedgauge.release.federated import FederatedPredictor


def problems(cells: pd.DataFrame, predictor: FederatedPredictor) -> list[Message]:
    """Run the data checks on some rows, and return the problems that would give check_data."""
    table = table_from_frame(cells, "rows")
    encoded = encode(table, predictor.schema, checked_later=True)
    checks = TableChecks(table, encoded, predictor.schema, predictor.summary)
    return [check for check in checks.run(np.full(len(table), UNLABELLED)) if check.is_problem]


def false_alarms(cells: pd.DataFrame, predictor: FederatedPredictor) -> Iterator[dict]:
    """Check a sound site, and each of its subpopulations."""
    yield {"kind": "alarm", "on": "sites", "raised": bool(problems(cells, predictor))}
    for _, rows in subpopulations(cells, predictor.schema, predictor.summary.gain):
        raised = bool(problems(cells.iloc[rows], predictor))
        yield {"kind": "alarm", "on": "subpopulations", "raised": raised}


def faults(
    cells: pd.DataFrame, predictor: FederatedPredictor, rng: np.random.Generator
) -> Iterator[dict]:
    """Inject each fault in turn. It is caught if a problem names its column."""
    about = cells, predictor.schema, predictor.summary.gain, rng
    for fault, column, broken in [*faulty_copies(*about), *disordered_copies(*about)]:
        caught = any(column in check.columns for check in problems(broken, predictor))
        yield {"kind": "fault", "fault": fault, "column": column, "caught": caught}

"""The nodes of tuning."""

from typing import Any

import pandas as pd

from fedgauge.datasets.sites import BySite
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.stages import Stage


def search_grid(schema: Stage, sites: BySite[Any], **parameters: Any) -> pd.DataFrame:
    """Cross-validate the combinations in `tuning.grid`, and return a row for each."""
    return StageRun("tuning", "ehr", parameters, [schema]).stage(sites.stores).table("candidates")

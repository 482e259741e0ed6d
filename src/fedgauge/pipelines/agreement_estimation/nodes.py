"""The nodes of agreement_estimation."""

from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.stages import Stage


def fit_agreement_lines(
    schema: Stage, training: Stage, caches: BySite[Any], **parameters: Any
) -> Stage:
    """Estimate each checkpoint's accuracy at the outside sites with FedAgree and ALine."""
    run = StageRun("agreement_estimation", "images", parameters, [schema, training])
    return run.stage(caches.stores)

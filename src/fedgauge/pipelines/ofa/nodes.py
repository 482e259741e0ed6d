"""The nodes of ofa."""

from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.stages import Stage


def fit_ofa_lines(
    schema: Stage, training: Stage, caches: BySite[Any], **parameters: Any
) -> tuple[Stage, CheckpointFolder]:
    """Return OFA's estimates of the AUC at the outside sites, and its autoencoder."""
    run = StageRun("ofa", "ehr", parameters, [schema, training])
    return run.stage(caches.stores), run.layout.autoencoder

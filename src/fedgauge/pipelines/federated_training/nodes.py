"""The nodes of federated_training."""

from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.sites import SiteStores
from fedgauge.store.stages import Stage


def train_and_predict(
    schema: Stage, sites: BySite[Any], **parameters: Any
) -> tuple[Stage, CheckpointFolder, SiteStores]:
    """Train the federated model, and fill each site's prediction cache.

    Checkpoints and predictions are written as they are made, so an interrupted run can resume.
    """
    run = StageRun("federated_training", schema.track, parameters, [schema])
    return run.stage(sites.stores), run.layout.checkpoints, sites.stores

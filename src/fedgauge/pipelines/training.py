"""federated_training: train, keep every checkpoint, and have each site predict once."""

import pandas as pd
from kedro.pipeline import Node

from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY, layout_of, run_stage
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.sites import SiteStores
from fedgauge.store.stages import Stage


def train_and_predict(study: Study, schema: Stage) -> tuple[Stage, CheckpointFolder, SiteStores]:
    layout = layout_of(study, schema.track)
    return (
        run_stage("federated_training", schema.track, study, schema),
        layout.checkpoints,
        layout.sites,
    )


def search_grid(study: Study, schema: Stage) -> pd.DataFrame:
    return run_stage("tuning", "ehr", study, schema).table("candidates")


def nodes(track: Track) -> list[Node]:
    outputs = ["training", "checkpoints", "prediction_caches"]
    return [Node(train_and_predict, [STUDY, "schema"], outputs, name="train_and_predict")]


def tuning_nodes() -> list[Node]:
    return [Node(search_grid, [STUDY, "schema"], "grid_search", name="search_grid")]

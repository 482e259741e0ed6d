"""The graph of assessment."""

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.assessment import nodes
from fedgauge.pipelines.wiring import TRAINING_RESULTS, federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline for both tracks."""
    tables = Node(
        nodes.release_and_assess_tables,
        inputs=federated_inputs(
            "ehr.minimum",
            "simulated",
            "purpose",
            **TRAINING_RESULTS,
            checkpoints="checkpoints",
            ofa="ofa_estimates",
            autoencoder="autoencoder",
        ),
        outputs=["release", "auto_estimates"],
        name="release_and_assess",
    )
    networks = Node(
        nodes.release_and_assess_networks,
        inputs=federated_inputs(
            "images.release_checkpoints",
            "images.prediction_rule",
            "images.minimum",
            "images.positive_class",
            "images.threshold",
            "images.auxiliary",
            "simulated",
            "purpose",
            **TRAINING_RESULTS,
            checkpoints="checkpoints",
        ),
        outputs=["release", "auto_estimates"],
        name="release_and_assess",
    )
    return on_track("ehr", tables) + on_track("images", networks)

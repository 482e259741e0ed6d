"""The graph of federated_training."""

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters.groups import Boosting, Network
from fedgauge.pipelines.federated_training import nodes
from fedgauge.pipelines.wiring import federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline for both tracks."""
    for_tables = ["model", "penalty", *Boosting.model_fields, "threshold", "target_sensitivity"]
    network = [f"images.{name}" for name in Network.model_fields]
    tables = _training_node("site_tables", *(f"ehr.{name}" for name in for_tables))
    networks = _training_node("site_images", *network, "images.resample_classes")
    return on_track("ehr", tables) + on_track("images", networks)


def _training_node(sites: str, *parameters: str) -> Node:
    return Node(
        nodes.train_and_predict,
        inputs=federated_inputs(*parameters, schema="schema", sites=sites),
        outputs=["training", "checkpoints", "prediction_caches"],
        name="train_and_predict",
    )

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters import Boosting, Network
from fedgauge.pipelines.federated_training import nodes
from fedgauge.pipelines.wiring import federated, on_track

_TREES = [f"ehr.{name}" for name in (*Boosting.model_fields, "threshold", "target_sensitivity")]
_NETWORK = [f"images.{name}" for name in (*Network.model_fields, "resample_classes")]


def create_pipeline() -> Pipeline:
    def train(sites: str, parameters: list[str]) -> Node:
        return Node(
            nodes.train_and_predict,
            federated(*parameters, schema="schema", sites=sites),
            ["training", "checkpoints", "prediction_caches"],
            name="train_and_predict",
        )

    ehr = on_track("ehr", train("site_tables", _TREES))
    return ehr + on_track("images", train("site_images", _NETWORK))

"""The graph of ofa."""

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.ofa import nodes
from fedgauge.pipelines.wiring import TRAINING_RESULTS, federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline, which has only the ehr track."""
    fit = Node(
        nodes.fit_ofa_lines,
        inputs=federated_inputs("ofa", **TRAINING_RESULTS),
        outputs=["ofa_estimates", "autoencoder"],
        name="fit_ofa_lines",
    )
    return on_track("ehr", fit)

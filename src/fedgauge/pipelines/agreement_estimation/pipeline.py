"""The graph of agreement_estimation."""

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.agreement_estimation import nodes
from fedgauge.pipelines.wiring import TRAINING_RESULTS, federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline, which has only the images track."""
    fit = Node(
        nodes.fit_agreement_lines,
        inputs=federated_inputs("images.prediction_rule", **TRAINING_RESULTS),
        outputs="agreement_estimates",
        name="fit_agreement_lines",
    )
    return on_track("images", fit)

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.agreement_estimation import nodes
from fedgauge.pipelines.wiring import TRAINED, federated, on_track


def create_pipeline() -> Pipeline:
    given = federated("images.prediction_rule", **TRAINED)
    fit = Node(nodes.fit_agreement_lines, given, "agreement_estimates", name="fit_agreement_lines")
    return on_track("images", fit)

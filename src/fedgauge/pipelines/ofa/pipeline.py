from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.ofa import nodes
from fedgauge.pipelines.wiring import TRAINED, federated, on_track


def create_pipeline() -> Pipeline:
    given, made = federated("ofa", **TRAINED), ["ofa_estimates", "autoencoder"]
    return on_track("ehr", Node(nodes.fit_ofa_lines, given, made, name="fit_ofa_lines"))

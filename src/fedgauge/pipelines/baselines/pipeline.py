from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.baselines import nodes
from fedgauge.pipelines.wiring import TRAINED, federated, on_track


def create_pipeline() -> Pipeline:
    def estimate(*parameters: str) -> Node:
        given = federated(*parameters, **TRAINED)
        return Node(nodes.run_baselines, given, "baseline_estimates", name="run_baselines")

    given = ["schema", "training", "site_tables"]
    pooled = Node(nodes.train_pooled, given, "pooled_performance", name="train_pooled")
    ehr = on_track("ehr", estimate("ofa.min_patients", "ofa.min_per_class"), pooled)
    return ehr + on_track("images", estimate())

"""The graph of baselines."""

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.baselines import nodes
from fedgauge.pipelines.wiring import TRAINING_RESULTS, federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline for both tracks. Only tables have a pooled model."""
    pooled = Node(
        nodes.train_pooled,
        inputs=["schema", "training", "site_tables"],
        outputs="pooled_performance",
        name="train_pooled",
    )
    ehr = on_track("ehr", _baselines_node("ofa.min_patients", "ofa.min_per_class"), pooled)
    return ehr + on_track("images", _baselines_node())


def _baselines_node(*parameters: str) -> Node:
    return Node(
        nodes.run_baselines,
        inputs=federated_inputs(*parameters, **TRAINING_RESULTS),
        outputs="baseline_estimates",
        name="run_baselines",
    )

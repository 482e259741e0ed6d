"""The graph of reporting."""

from collections.abc import Sequence

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.reporting import nodes
from fedgauge.pipelines.reporting.example import assess_example
from fedgauge.pipelines.wiring import on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline for both tracks."""
    ehr = _reporting_nodes("ofa_estimates", for_tables=["pooled_performance", "baseline_estimates"])
    example = Node(
        assess_example, ["schema", "release"], "example_assessment", name="assess_example"
    )
    images = _reporting_nodes("agreement_estimates", for_tables=["auto_estimates"])
    return on_track("ehr", *ehr, example) + on_track("images", *images)


def _reporting_nodes(published: str, for_tables: Sequence[str]) -> list[Node]:
    """`published` is the stage of the track's published estimator. The tables need more stages."""
    trained = ["schema", "training"]
    estimated = [*trained, "auto_estimates", published, "baseline_estimates"]
    shown = ["estimates", "params:simulated", *trained, published]
    return [
        Node(nodes.join_with_truth, estimated, "estimates", name="join_with_truth"),
        Node(nodes.make_tables, [*shown, *for_tables], "tables", name="make_tables"),
        Node(nodes.draw_figures, shown, "figures", name="draw_figures"),
        Node(nodes.log_scores, ["tables", *trained], "scores", name="log_scores"),
    ]

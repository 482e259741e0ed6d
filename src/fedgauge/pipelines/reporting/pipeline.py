from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.reporting import nodes
from fedgauge.pipelines.wiring import on_track


def create_pipeline() -> Pipeline:
    def report(paper: str, logged: list[str], compared: list[str]) -> list[Node]:
        trained = ["schema", "training"]
        estimated = [*trained, "auto_estimates", paper, "baseline_estimates"]
        shown = ["estimates", "params:simulated", *trained, paper]
        return [
            Node(nodes.join_with_truth, estimated, "estimates", name="join_with_truth"),
            Node(nodes.make_tables, shown + compared, "tables", name="make_tables"),
            Node(nodes.draw_figures, shown, "figures", name="draw_figures"),
            Node(nodes.log_scores, ["estimates", *trained, *logged], "scores", name="log_scores"),
        ]

    ehr = report("ofa_estimates", ["ofa_estimates"], ["pooled_performance", "baseline_estimates"])
    return on_track("ehr", *ehr) + on_track("images", *report("agreement_estimates", [], []))

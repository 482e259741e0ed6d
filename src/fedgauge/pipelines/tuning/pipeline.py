"""The graph of tuning."""

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters.groups import Boosting
from fedgauge.pipelines.tuning import nodes
from fedgauge.pipelines.wiring import federated_inputs, on_track


def create_pipeline() -> Pipeline:
    """Return the pipeline, which has only the ehr track."""
    boosting = [f"ehr.{name}" for name in Boosting.model_fields]
    search = Node(
        nodes.search_grid,
        inputs=federated_inputs(
            "tuning", "ehr.model", *boosting, schema="schema", sites="site_tables"
        ),
        outputs="grid_search",
        name="search_grid",
    )
    return on_track("ehr", search)

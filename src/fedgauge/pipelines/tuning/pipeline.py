from kedro.pipeline import Node, Pipeline

from fedgauge.parameters import Boosting
from fedgauge.pipelines.tuning import nodes
from fedgauge.pipelines.wiring import federated, on_track


def create_pipeline() -> Pipeline:
    start = (f"ehr.{name}" for name in Boosting.model_fields)
    given = federated("tuning", *start, schema="schema", sites="site_tables")
    return on_track("ehr", Node(nodes.search_grid, given, "grid_search", name="search_grid"))

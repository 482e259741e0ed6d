from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.data_prep import nodes
from fedgauge.pipelines.wiring import federated, inputs, on_track

_FEDERATION = ("seed", "federation", "federation_size")
_SPLITS = ("validation_share", "test_share", "min_cell")
_ROLES = ("site_column", "id_column", "label_column", "positive_labels", "negative_labels")
_READING = ("encoding", "sheet")
_PREDICTORS = ("predictors", "exclude_columns", "categorical_columns")
_CLIENTS = ("image_layout", "images.clients", "images.label_skew")


def create_pipeline() -> Pipeline:
    return on_track(
        "ehr",
        Node(
            nodes.partition_table,
            inputs(*_READING, *_ROLES, table="table", data="data_fingerprint"),
            ["site_tables", "partition"],
            name="partition_by_site",
        ),
        Node(
            nodes.agree_on_table_schema,
            federated(
                *(*_FEDERATION, "criteria", *_SPLITS, *_ROLES, *_PREDICTORS, "image_data"),
                *_READING,
                sites="site_tables",
                data="data_fingerprint",
            ),
            "schema",
            name="agree_on_schema",
        ),
    ) + on_track(
        "images",
        Node(
            nodes.partition_images,
            inputs(*_FEDERATION, *_CLIENTS, images="image_data", data="data_fingerprint"),
            ["site_images", "partition"],
            name="partition_by_site",
        ),
        Node(
            nodes.agree_on_image_schema,
            federated(
                *(*_FEDERATION, *_SPLITS, *_CLIENTS, "images.image_size"),
                sites="site_images",
                data="data_fingerprint",
            ),
            "schema",
            name="agree_on_schema",
        ),
    )

"""The graph of data_prep."""

from kedro.pipeline import Node, Pipeline

from fedgauge.pipelines.data_prep import nodes
from fedgauge.pipelines.wiring import federated_inputs, inputs, on_track

# Groups of parameters
_FEDERATION = ("seed", "federation", "federation_size")
_SPLITS = ("validation_share", "test_share", "min_cell")
_COLUMN_ROLES = ("site_column", "label_column", "positive_labels", "negative_labels")
_PATIENTS = ("id_column", "one_row_per_patient")
_READING = ("encoding", "sheet")
_PREDICTORS = ("predictors", "exclude_columns", "categorical_columns")
_CLIENTS = ("image_layout", "images.clients", "images.label_skew")


def create_pipeline() -> Pipeline:
    """Return the pipeline for both tracks."""
    return _for_tables() + _for_images()


def _for_tables() -> Pipeline:
    partition = Node(
        nodes.partition_table,
        inputs=inputs(
            *_READING, *_COLUMN_ROLES, *_PATIENTS, table="table", data="data_fingerprint"
        ),
        outputs=["site_tables", "partition"],
        name="partition_by_site",
    )
    agree = Node(
        nodes.agree_on_table_schema,
        inputs=federated_inputs(
            *_FEDERATION,
            "criteria",
            "leave_one_site_out",
            "privacy",
            *_SPLITS,
            *_COLUMN_ROLES,
            *_PATIENTS,
            *_PREDICTORS,
            "image_data",
            *_READING,
            sites="site_tables",
            data="data_fingerprint",
        ),
        outputs="schema",
        name="agree_on_schema",
    )
    return on_track("ehr", partition, agree)


def _for_images() -> Pipeline:
    partition = Node(
        nodes.partition_images,
        inputs=inputs(
            *_FEDERATION, *_CLIENTS, "privacy.epsilon", images="image_data", data="data_fingerprint"
        ),
        outputs=["site_images", "partition"],
        name="partition_by_site",
    )
    agree = Node(
        nodes.agree_on_image_schema,
        inputs=federated_inputs(
            *_FEDERATION,
            *_SPLITS,
            *_CLIENTS,
            "images.image_size",
            sites="site_images",
            data="data_fingerprint",
        ),
        outputs="schema",
        name="agree_on_schema",
    )
    return on_track("images", partition, agree)

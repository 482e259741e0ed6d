"""Give each site its data, agree on a schema, and split the cases."""

from fedgauge.pipelines.data_prep.pipeline import create_pipeline

__all__ = ["create_pipeline"]

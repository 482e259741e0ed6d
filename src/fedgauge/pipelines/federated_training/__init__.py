"""Train, keep every checkpoint, and have each site predict once."""

from fedgauge.pipelines.federated_training.pipeline import create_pipeline

__all__ = ["create_pipeline"]

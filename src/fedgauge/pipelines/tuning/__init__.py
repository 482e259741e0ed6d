"""A grid search for the boosting parameters."""

from fedgauge.pipelines.tuning.pipeline import create_pipeline

__all__ = ["create_pipeline"]

"""The OFA paper's estimator, for tables."""

from fedgauge.pipelines.ofa.pipeline import create_pipeline

__all__ = ["create_pipeline"]

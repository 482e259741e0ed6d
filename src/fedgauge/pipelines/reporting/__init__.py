"""Join the estimates with the truth, score them, and draw them."""

from fedgauge.pipelines.reporting.pipeline import create_pipeline

__all__ = ["create_pipeline"]

"""The simple estimators, and the local-only and pooled models."""

from fedgauge.pipelines.baselines.pipeline import create_pipeline

__all__ = ["create_pipeline"]

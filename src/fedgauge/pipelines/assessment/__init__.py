"""The release, and `auto` at each outside site."""

from fedgauge.pipelines.assessment.pipeline import create_pipeline

__all__ = ["create_pipeline"]

"""FedAgree's strategies and ALine, for images."""

from fedgauge.pipelines.agreement_estimation.pipeline import create_pipeline

__all__ = ["create_pipeline"]

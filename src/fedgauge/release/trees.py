"""The former names of what `release.federated` holds."""

from fedgauge.release.federated import TREES as MODEL
from fedgauge.release.federated import FederatedPredictor as TreePredictor
from fedgauge.release.federated import FederatedSummary as TreeSummary

__all__ = ["MODEL", "TreePredictor", "TreeSummary"]

"""Find out whether a clinical model will work at a hospital, with no labels or a few."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from fedgauge import offline
from fedgauge.errors import InputError, needing_full_install
from fedgauge.version import __version__

if TYPE_CHECKING:
    from fedgauge.api.assessment import Assessment, assess
    from fedgauge.api.estimation import agreement_matrix, estimate
    from fedgauge.api.labelling import label
    from fedgauge.api.monitoring import History, monitor
    from fedgauge.api.planning import plan
    from fedgauge.api.pooling import Network, pool
    from fedgauge.api.prediction import predict
    from fedgauge.api.recalibration import recalibrate
    from fedgauge.api.releases import make_release
    from fedgauge.api.sampling import sample
    from fedgauge.api.summaries import summarise
    from fedgauge.api.validation import validate
    from fedgauge.federation.checkpointing import KeepCheckpoints, write_predictions

__all__ = [
    "Assessment",
    "History",
    "InputError",
    "KeepCheckpoints",
    "Network",
    "__version__",
    "agreement_matrix",
    "assess",
    "estimate",
    "label",
    "make_release",
    "monitor",
    "plan",
    "pool",
    "predict",
    "recalibrate",
    "sample",
    "summarise",
    "validate",
    "write_predictions",
]

# Loaded on first use, so that `fedgauge --help` imports no numerical library.
_HOMES = {
    "Assessment": "api.assessment",
    "History": "api.monitoring",
    "KeepCheckpoints": "federation.checkpointing",
    "Network": "api.pooling",
    "agreement_matrix": "api.estimation",
    "assess": "api.assessment",
    "estimate": "api.estimation",
    "label": "api.labelling",
    "make_release": "api.releases",
    "monitor": "api.monitoring",
    "plan": "api.planning",
    "pool": "api.pooling",
    "predict": "api.prediction",
    "recalibrate": "api.recalibration",
    "sample": "api.sampling",
    "summarise": "api.summaries",
    "validate": "api.validation",
    "write_predictions": "federation.checkpointing",
}

offline.switch_off_calls_home()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fedgauge' has no attribute {name!r}")
    with needing_full_install():
        return getattr(importlib.import_module(f"fedgauge.{_HOMES[name]}"), name)

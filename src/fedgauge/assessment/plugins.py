"""Estimators from other packages. They are shown for comparison, and no verdict rests on them."""

from importlib import metadata

import numpy as np

from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray

GROUP = "fedgauge.estimators"


def plugin_estimates(probabilities: FloatArray, headline: str, taken: set[str]) -> list[Estimate]:
    """Each gets a copy of the (n_cases, n_classes) probabilities, and returns values by metric."""
    rows = []
    for entry in metadata.entry_points(group=GROUP):
        name = f"plugin_{entry.name}" if entry.name in taken else entry.name
        try:
            values = entry.load()(np.array(probabilities)).items()
            rows += [Estimate(estimator=name, metric=m, estimate=v) for m, v in values]
        except Exception as error:  # another package's fault must not cost a hospital its verdict
            failed = Estimate(estimator=name, metric=headline)
            rows.append(failed.noting(failed=f"it failed: {type(error).__name__}: {error}"))
    return rows

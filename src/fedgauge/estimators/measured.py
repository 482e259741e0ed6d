"""`measured`: each metric from a site's own labels, and from nothing else."""

import math
from collections.abc import Sequence

from fedgauge.estimators.intervals import wilson_interval
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.definitions import Metric
from fedgauge.metrics.sample import Sample
from fedgauge.records import IntArray
from fedgauge.scores import Decisions


def measured_estimates(
    metrics: Sequence[Metric], decisions: Decisions, labels: IntArray, model: str
) -> list[Estimate]:
    """Measure each metric that needs outcomes, with a score interval on its effective size.

    Parameters
    ----------
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 for the few cases that have none.

    References
    ----------
    Wilson (1927); for the effective size of an AUC, Newcombe (2006).
    """
    known = labels >= 0
    sample, rows = Sample(decisions.cases(known), labels[known]), []
    for metric in (metric for metric in metrics if metric.about != "workload"):
        row = Estimate(estimator="measured", metric=metric.name, model=model, n_labelled=sample.n)
        found = metric.statistic(sample)
        if math.isnan(found.value):
            rows.append(
                row.noting(undefined="the labelled cases hold none that it could be measured on")
            )
            continue
        size = (
            found.size
        )  # an AUC's assumes scores of a usual shape, so take DeLong's if it is less
        if 0 < found.value < 1 and found.case_mix_variance:
            size = min(size, found.value * (1 - found.value) / found.case_mix_variance)
        unknown = 1 - known.mean()  # the value on these cases is in doubt only through those
        low, high = wilson_interval(found.value, size / unknown if unknown else math.inf)
        future_low, future_high = wilson_interval(found.value, size)
        bounds = {"low": low, "high": high, "future_low": future_low, "future_high": future_high}
        rows.append(row.model_copy(update={"estimate": found.value, **bounds}))
    return rows

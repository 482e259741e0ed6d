"""What a metric is, and how a list of metrics is measured."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fedgauge.metrics.intervals import Scale
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import IntArray
from fedgauge.scores import Decisions

# What a model may give for each case: a class, a ranking, a flag at a threshold, or a risk.
Output: TypeAlias = Literal["class", "ranking", "flag", "risk"]


@dataclass(frozen=True)
class Metric:
    """A measure of a model's performance.

    Attributes
    ----------
    name : str
        Its name in results tables and in ``--minimum``.
    label, meaning : str
        Its name in a sentence, and a line that explains it in the report.
    compute : callable
        From a `Sample` to the metric's `Statistic`, with every case taken as independent.
    needs : {"class", "ranking", "flag", "risk"}
        The output of a model that it is computed from. It applies to every model that gives that.
    shortcut : callable, optional
        A quicker way to the value alone, which also respects `Sample.min_cell`.
    scale : {"proportion", "ratio", "real"}
        Its range, which also decides the shape of its interval.
    better : {"higher", "lower", "within"}
        Whether a requirement is a least value, a greatest value or a range.
    about : {"model", "workload", "population"}
        A workload metric needs no outcomes. A population metric does not depend on the model.
    label_free : bool
        Whether `compute` gives its expected value when the outcomes are probabilities, so that it
        can be estimated without labels.
    family : str
        For image classifiers, the kind of metric whose fitted interval widths this one reuses.
    digits : int, optional
        The decimals that it is printed with. By default it is printed as a percentage.
    undefined : str
        Why it may have no value, for the notes of the results table.
    """

    name: str
    label: str
    meaning: str
    compute: Callable[[Sample], Statistic]
    needs: Output = "flag"
    shortcut: Callable[[Sample], float] | None = None
    scale: Scale = "proportion"
    better: Literal["higher", "lower", "within"] = "higher"
    about: Literal["model", "workload", "population"] = "model"
    label_free: bool = True
    family: str = "accuracy"
    digits: int | None = None
    undefined: str = "it would be a share of no patients"

    def statistic(self, sample: Sample) -> Statistic:
        """The metric on a sample, with its sampling error clustered by patient."""
        if not sample.n:
            return Statistic.undefined(0)
        statistic = self.compute(sample)
        return statistic if sample.patients is None else statistic.by_patient(sample.patients)

    def value(self, sample: Sample) -> float:
        """The metric's value on a sample, or NaN where it is undefined."""
        if not sample.n:
            return math.nan
        return float(self.shortcut(sample) if self.shortcut else self.compute(sample).value)

    def format(self, value: float) -> str:
        """Write a value for people to read."""
        if math.isnan(value):
            return "–"
        return f"{value:.1%}" if self.digits is None else f"{value:.{self.digits}f}"


def measure(
    metrics: Sequence[Metric], decisions: Decisions, labels: IntArray, min_cell: int = 1
) -> dict[str, float]:
    """Measure each metric on the cases that have a label.

    Parameters
    ----------
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 where unknown.

    Returns
    -------
    dict
        The values by name. A proportion of fewer than `min_cell` cases is NaN, and the dict is
        empty if fewer than `min_cell` cases have a label.
    """
    known = labels >= 0
    if known.sum() < min_cell:
        return {}
    everyone = Sample(decisions, labels, min_cell=min_cell)
    labelled = everyone.cases(known)
    return {m.name: m.value(everyone if m.about == "workload" else labelled) for m in metrics}


def statistics(metrics: Sequence[Metric], sample: Sample) -> dict[str, Statistic]:
    """Each metric's statistic on a sample, by name."""
    return {metric.name: metric.statistic(sample) for metric in metrics}

"""Every estimator. The verdict rests on `auto`; the others are shown for comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from typing import Any, TypeAlias

import numpy as np

from fedgauge.estimators.auto import Auto
from fedgauge.estimators.classifier import comparisons as classifier_comparisons
from fedgauge.estimators.classifier.auto import ClassifierAuto
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import LabelsOnly, NoSource
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.risk import comparisons as risk_comparisons
from fedgauge.estimators.risk.auto import RiskAuto
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.estimators.target import Target
from fedgauge.scores import RiskScores

PLUGIN_GROUP = "fedgauge.estimators"

# What is known of a model from labelled data elsewhere, without the target's own labels.
Source: TypeAlias = RiskSource | ClassSummary | NoSource


@dataclass(frozen=True)
class Estimator:
    """An estimator, or several that share their computation.

    Attributes
    ----------
    names : tuple of str
        The names that it gives in the column ``estimator``.
    source_type : type
        The kind of `Source` that it needs. It runs for every model that has one.
    estimate : callable
        From a `Target` and that source to rows of the results table. A value that is undefined is
        NaN, with a note that says why.
    study_stage : str or None
        The stage of a study that runs it. The stage ``assessment`` runs all that name it, so a
        new estimator needs no other change. None keeps it out of studies.
    """

    names: tuple[str, ...]
    source_type: type
    estimate: Callable[[Target, Any], list[Estimate]]
    study_stage: str | None = "assessment"


AUTO: dict[type, Callable[[Target, Any], Auto]] = {
    RiskSource: RiskAuto,
    ClassSummary: ClassifierAuto,
    NoSource: LabelsOnly,
}

ESTIMATORS = [
    Estimator(risk_comparisons.OFA, RiskSource, risk_comparisons.ofa_at_target, "ofa"),
    Estimator(("concordance",), RiskSource, risk_comparisons.concordance, "baselines"),
    Estimator(("site_mean",), RiskSource, risk_comparisons.site_mean, "baselines"),
    Estimator(("source",), RiskSource, risk_comparisons.source_value, "baselines"),
    Estimator(
        classifier_comparisons.AGREEMENT,
        ClassSummary,
        classifier_comparisons.agreement,
        "agreement_estimation",
    ),
    Estimator(
        classifier_comparisons.BASELINES,
        ClassSummary,
        classifier_comparisons.baselines,
        "baselines",
    ),
]


def auto_for(target: Target, source: Source) -> Auto:
    """Set up `auto` for a target, by the method that suits the kind of source."""
    return next(build for kind, build in AUTO.items() if isinstance(source, kind))(target, source)


def estimators_for(source: Source, study_stage: str | None = None) -> list[Estimator]:
    """The estimators that apply to a kind of source, plugins included.

    With a `study_stage`, only those that this stage of a study runs.
    """
    everything = ESTIMATORS if study_stage else [*ESTIMATORS, *plugins()]
    return [
        estimator
        for estimator in everything
        if isinstance(source, estimator.source_type)
        and study_stage in (None, estimator.study_stage)
    ]


@cache
def plugins() -> list[Estimator]:
    """The estimators that other installed packages offer, under the entry point `PLUGIN_GROUP`."""
    taken = {"auto", "measured", *(name for estimator in ESTIMATORS for name in estimator.names)}
    found = []
    for entry in metadata.entry_points(group=PLUGIN_GROUP):
        name = f"plugin_{entry.name}" if entry.name in taken else entry.name
        found.append(Estimator((name,), object, partial(_run_plugin, entry, name), None))
    return found


def _run_plugin(
    entry: metadata.EntryPoint, name: str, target: Target, source: Source
) -> list[Estimate]:
    """A plugin gets probabilities of shape (n_cases, n_classes), and returns values by metric."""
    scores = target.scores
    if isinstance(scores, RiskScores):
        model = GLOBAL
        probabilities = np.column_stack([1 - scores.risk, scores.risk])
    elif scores.has_logits and isinstance(source, ClassSummary):
        model, index = list(source.lineage.evaluated().items())[-1]
        probabilities = scores.probabilities(index)
    else:
        return []
    try:
        values = entry.load()(probabilities).items()
        return [Estimate(estimator=name, metric=m, model=model, estimate=v) for m, v in values]
    except Exception as error:  # another package's fault must not cost a hospital its verdict
        failed = Estimate(estimator=name, metric=target.outcome.metrics[0].name, model=model)
        return [failed.noting(failed=f"it failed: {type(error).__name__}: {error}")]

"""The published and the simple estimators of a risk model's performance."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk import ofa
from fedgauge.estimators.risk.profile import site_profile
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.estimators.target import Target
from fedgauge.metrics.sample import Sample
from fedgauge.outcomes.binary import Binary
from fedgauge.scores import Decisions, RiskScores

OFA = tuple(ofa.VARIANTS)

_PROFILED = 100_000  # so many patients show the predictors' means and quartiles


def source_estimates(validation: Mapping[str, float]) -> list[Estimate]:
    """`source`: each metric's value on the validation rows, given by name, unchanged."""
    why = "too few validation rows, or they were measured at another threshold"
    return _rows("source", validation, why)


def site_mean_estimates(others: Sequence[Mapping[str, float]]) -> list[Estimate]:
    """`site_mean`: the mean of each metric over the other labelled outside sites' values."""
    means = {}
    for metric in Binary().compared_metrics:
        values = [site.get(metric.name, math.nan) for site in others]
        known = [value for value in values if not math.isnan(value)]
        means[metric.name] = float(np.clip(np.mean(known), 0, 1)) if known else math.nan
    return _rows("site_mean", means, "no other outside site has measured it")


def concordance_estimates(scores: RiskScores) -> list[Estimate]:
    """`concordance`: what to expect from a site's own scores, if the calibrated risks hold there.

    References
    ----------
    van Klaveren, Gönen, Steyerberg and Vergouwe (2016), the model-based concordance.
    """
    risk = scores.calibrated_risk
    sample = Sample(Decisions(scores.flagged, risk), risk)
    expected = {metric.name: metric.value(sample) for metric in Binary().compared_metrics}
    return _rows("concordance", expected, "it would be a share of no patients")


def concordance(target: Target, source: RiskSource) -> list[Estimate]:
    """`concordance_estimates` for the registry."""
    return concordance_estimates(source.recalibrated(_scores(target)))


def site_mean(target: Target, source: RiskSource) -> list[Estimate]:
    """`site_mean_estimates` for the registry."""
    return site_mean_estimates([_comparable(site, target, source) for site in source.measured])


def source_value(target: Target, source: RiskSource) -> list[Estimate]:
    """`source_estimates` for the registry."""
    return source_estimates(_comparable(source.validation, target, source))


def ofa_at_target(target: Target, source: RiskSource) -> list[Estimate]:
    """OFA's three variants. Only a federation's release has the encoder that they need."""
    if not source.encoder:
        return []
    scores = source.recalibrated(_scores(target))
    some = scores
    if scores.n > _PROFILED:
        some = scores.cases(
            np.sort(np.random.default_rng(0).choice(scores.n, _PROFILED, replace=False))
        )
    profile = site_profile(some.covariates, source.encoder, min(target.min_cell, scores.n))
    p_pred = float(special.expit(scores.raw.astype(float)).mean())
    if target.prior is None:
        prevalence, eta_from = scores.calibrated_risk.mean(), "the model's mean risk"
    else:
        prevalence, eta_from = target.prior[1], "the stated prevalence"
    factors = ofa.Factors.of(profile, source.profiles, scores.n, prevalence, p_pred)
    return ofa.ofa_estimates(factors, source.points, source.federation_auc, eta_from)


def _scores(target: Target) -> RiskScores:
    assert isinstance(target.scores, RiskScores)
    return target.scores


def _comparable(
    values: Mapping[str, float], target: Target, source: RiskSource
) -> Mapping[str, float]:
    """Of the figures that were measured elsewhere, only the AUC holds at another threshold."""
    if _scores(target).threshold == source.threshold and not source.recalibration:
        return values
    return {"auc": values["auc"]}


def _rows(estimator: str, values: Mapping[str, float], why_missing: str) -> list[Estimate]:
    rows = [
        Estimate(estimator=estimator, metric=m.name, estimate=values.get(m.name, math.nan))
        for m in Binary().compared_metrics
    ]
    return [row.noting(undefined=why_missing) if math.isnan(row.estimate) else row for row in rows]

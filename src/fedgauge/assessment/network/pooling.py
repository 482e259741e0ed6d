"""Pooling the hospitals' summaries of one model or finding."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.network.summary import CohortSummary, Summary
from fedgauge.assessment.sites import site_key
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.unknowns import Allowance
from fedgauge.metrics.intervals import RANGES
from fedgauge.metrics.meta_analysis import Pooled, pool_sites
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import METRICS, recall_metric
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.registry import OUTCOME_TYPES


@dataclass(frozen=True)
class PooledCohorts:
    """The same cohort at each hospital that has it: the whole hospital, or one group.

    Attributes
    ----------
    sites : dict
        By the hospital's name.
    metrics : dict
        Those that any of them gives, by name.
    """

    sites: dict[str, CohortSummary]
    metrics: dict[str, Metric]

    @cached_property
    def _found(self) -> dict[str, tuple[Pooled, Allowance]]:
        found = {}
        for name, metric in self.metrics.items():
            given = (cohort.figures.get(name) for cohort in self.sites.values())
            figures = [each for each in given if each and each.size > 0 and np.isfinite(each.value)]
            if figures:
                values, sizes, noise, down, up = (
                    [getattr(each, field) for each in figures]
                    for field in ("value", "size", "noise", "down", "up")
                )
                pooled = pool_sites(values, sizes, metric.scale, noise)
                found[name] = (
                    pooled,
                    Allowance(float(pooled.weights @ down), float(pooled.weights @ up)),
                )
        return found

    @cached_property
    def pooled(self) -> dict[str, Pooled]:
        """Each metric that any hospital measured. A label-free estimate is never pooled."""
        return {name: pooled for name, (pooled, _) in self._found.items()}

    def allowance(self, metric: str) -> Allowance:
        """How far the missing outcomes and scores could plausibly move a pooled metric."""
        return self._found[metric][1]

    def bounds(self, metric: str) -> tuple[float, float]:
        """The pooled interval, widened by the `allowance`."""
        pooled = self.pooled[metric]
        ends = self.allowance(metric).plausible(pooled.low, pooled.high)
        low, high = np.clip(ends, *RANGES[self.metrics[metric].scale])
        return float(low), float(high)

    def row(self, metric: str) -> Estimate:
        """A pooled metric as a row of the results table."""
        pooled = self.pooled[metric]
        return Estimate(
            estimator="pooled",
            metric=metric,
            estimate=pooled.estimate,
            low=pooled.low,
            high=pooled.high,
            future_low=pooled.low,
            future_high=pooled.high,
        )


@dataclass(frozen=True)
class PooledModel:
    """One model or finding, over all the hospitals.

    Attributes
    ----------
    groups : dict
        By COLUMN=VALUE, as the first hospital spells it.
    required : list of Requirement
        The minimums, and the trivial rules, each at the hospitals' mean.
    """

    name: str
    whole: PooledCohorts
    groups: dict[str, PooledCohorts]
    required: list[Requirement]

    @property
    def minimums(self) -> list[Requirement]:
        """The requirements that the user set."""
        return [wanted for wanted in self.required if not wanted.trivial_rule]


def pooled_models(summaries: Sequence[Summary]) -> list[PooledModel]:
    """Pool summaries that have the same terms, for each model or finding."""
    of_sites = [{site_key(name): of for name, of in each.models.items()} for each in summaries]
    found = []
    for name in summaries[0].models:
        models = {s.site: of[site_key(name)] for s, of in zip(summaries, of_sites, strict=True)}
        names = [metric for model in models.values() for metric in model.whole.figures]
        names += [rule.metric for model in models.values() for rule in model.rules]
        metrics = {
            each: metric_named(each, summaries[0].terms["outcome_type"])
            for each in dict.fromkeys(names)
        }

        groups: dict[str, tuple[str, dict[str, CohortSummary]]] = {}
        rules: dict[tuple[str, str], list[Requirement]] = {}
        for site, model in models.items():
            for group, cohort in model.groups.items():
                groups.setdefault(site_key(group), (group, {}))[1][site] = cohort
            for rule in model.rules:
                wanted = rule.requirement(metrics[rule.metric])
                rules.setdefault((rule.trivial_rule, rule.metric), []).append(wanted)
        found.append(
            PooledModel(
                name,
                PooledCohorts({site: model.whole for site, model in models.items()}, metrics),
                {group: PooledCohorts(sites, metrics) for group, sites in groups.values()},
                [
                    replace(alike[0], low=statistics.mean(each.low for each in alike))
                    for alike in rules.values()
                ],
            )
        )
    return found


def metric_named(name: str, outcome_type: str) -> Metric:
    """The metric of this name, to describe and format values with, but not to compute them."""
    kinds = [kind for kind in OUTCOME_TYPES if kind.name == outcome_type]
    own = [metric for kind in kinds if issubclass(kind, Binary) for metric in kind().metrics]
    known = {metric.name: metric for metric in (*METRICS, *own)}
    return known.get(name) or recall_metric(0, name.removeprefix("recall_"))

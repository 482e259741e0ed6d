"""`auto` for a risk model: what its risks lead one to expect, corrected by other sites' labels."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from fedgauge.estimators.auto import Auto
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.case_mix import CaseMix, Distance
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.estimators.target import Target
from fedgauge.messages import Message
from fedgauge.metrics.intervals import confidence, effective_size
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, SENSITIVITY
from fedgauge.metrics.sample import Sample
from fedgauge.records import FloatArray
from fedgauge.scores import Decisions, RiskScores

MIN_KNOWN_SITES = 4
"""The labelled sites that a verdict without labels needs. docs/accuracy.md has the measurement."""

MAX_DISTANCE = 0.25
"""How far outside the known sites' range a case mix may lie, and still resemble them. Up to this
distance, the error of `auto` did not grow on the development tables."""

# The standard deviations that one unit of distance from the known sites adds.
_AUC_PER_DISTANCE = 0.05
_LEVEL_PER_DISTANCE = 0.6
_SLOPE_PER_DISTANCE = 0.3

# Outcomes can fall on either side of the threshold in ways that no level or slope describes. This
# standard deviation, in log odds, is about the excess error on the development tables.
_RECALL_MISFIT = 0.45

_THREE_POINTS = np.array([-1.22, 0, 1.22])  # equally weighted, they have a mean of 0 and an sd of 1
_STATED_ERROR = 0.1  # how far, in log odds, a stated prevalence is taken to be off
_SUBSAMPLE = 50_000  # so many cases show the distribution of the risks and the predictors

# A stated prevalence is queried if it is further from the mean risk than is usual between sites.
# That limit is kept within these bounds, in log odds.
_MIN_PRIOR_GAP = 0.5
_MAX_PRIOR_GAP = 1.2


class RiskAuto(Auto):
    """Estimates a risk model's metrics, with each patient's risk standing in for their outcome."""

    def __init__(self, target: Target, source: RiskSource) -> None:
        assert isinstance(target.scores, RiskScores)
        self.scores = target.scores
        self.patients = target.patients
        self.source = source
        self.effects = source.effects
        self.prevalence = None if target.prior is None else float(target.prior[1])

    @cached_property
    def distance(self) -> Distance:
        """How far the target's case mix is from that of the known sites."""
        scores = self.scores
        if scores.n > _SUBSAMPLE:
            scores = scores.cases(np.random.default_rng(0).choice(scores.n, _SUBSAMPLE))
        covariates = scores.covariates
        columns = np.column_stack([scores.log_odds, covariates.scaled()])
        # An input that the export lacks is left out here, since the data checks report it.
        present = ~np.isnan(covariates.values).all(axis=0)
        weights = np.append(1, self.source.importance * present)
        return self.source.case_mix.distance(CaseMix.of(columns, self.patients.count), weights)

    @cached_property
    def _missed(self) -> FloatArray:
        """What the other sites' labels add to each patient's log odds, through the predictors."""
        weights = self.effects.weights
        missed = weights[0] + weights[1] * self.scores.log_odds
        if weights.any():
            for rows, scaled in self.scores.covariates.blocks():
                missed[rows] += scaled @ weights[2:]
        if self.source.recalibration:  # which has already fitted this site's level
            risk = self.scores.risk
            missed -= np.average(missed, weights=risk * (1 - risk) + 1e-12)
        return missed

    @property
    def _level_sd(self) -> float:
        return math.hypot(self.effects.level.sd, _LEVEL_PER_DISTANCE * self.distance.total)

    @property
    def _slope_sd(self) -> float:
        return math.hypot(self.effects.slope.sd, _SLOPE_PER_DISTANCE * self.distance.total)

    def _risks(self, level: float = 0, slope: float = 0) -> FloatArray:
        """The true risks to expect here, with the level and slope moved by so many deviations."""
        effects = self.effects
        steeper = effects.slope.mean + slope * self._slope_sd
        log_odds = self.scores.log_odds + self._missed
        log_odds += steeper * (self.scores.log_odds - effects.centre)
        if self.prevalence is None:
            shift = effects.level.mean + level * self._level_sd
        else:
            wanted = special.expit(special.logit(self.prevalence) + level * _STATED_ERROR)
            quantiles = np.sort(log_odds)[:: len(log_odds) // _SUBSAMPLE + 1]
            shift = scipy.optimize.brentq(
                lambda a: special.expit(quantiles + a).mean() - wanted, -200, 200
            )
        return np.asarray(special.expit(log_odds + shift))

    @cached_property
    def _expected_risks(self) -> FloatArray:
        return self._risks()

    @cached_property
    def _other_risks(self) -> list[tuple[FloatArray, FloatArray]]:
        """The risks one standard deviation up and down: in level, and then in slope."""
        return [
            (self._risks(level=1), self._risks(level=-1)),
            (self._risks(slope=1), self._risks(slope=-1)),
        ]

    def expected_outcomes(self, model: str, decisions: Decisions) -> FloatArray:
        return self._expected_risks

    def estimates(
        self, model: str, decisions: Decisions, metrics: Sequence[Metric]
    ) -> list[Estimate]:
        expected = Sample(decisions, self._expected_risks, self.patients)
        others = [
            (Sample(decisions, up), Sample(decisions, down)) for up, down in self._other_risks
        ]
        rows = []
        for metric in metrics:
            row = self._auc(decisions) if metric is AUC else _by_risks(metric, expected, others)
            row = row.noting(**self._caution())
            if self.prevalence is not None and metric is not AUC:
                row = row.noting(stated_prior="at the stated prevalence")
            rows.append(row)
        return rows

    def _auc(self, decisions: Decisions) -> Estimate:
        """The model-based concordance, plus the residual that the other sites lead one to expect.

        What the model missed enters to first order, as it did in the other sites' residuals.
        """
        risk = self.scores.calibrated_risk
        expected = AUC.statistic(Sample(decisions, risk, self.patients))
        if expected.gradient is None:
            row = Estimate(estimator="auto", metric="auc")
            return row.noting(undefined="AUC needs at least two patients")
        missed = expected.gradient @ (risk * (1 - risk) * self._missed)
        value = float(np.clip(expected.value + missed + self.effects.auc.mean, 0, 1))
        between = self.effects.auc.variance + (_AUC_PER_DISTANCE * self.distance.total) ** 2
        future = between + expected.case_mix_variance
        if np.ptp(self.scores.raw) == 0:  # then the AUC on these cases is one half, come what may
            value, between = 0.5, 0.0

        # The noise grows as the rarer outcome gets rarer, and the prevalence is itself uncertain.
        levels = _THREE_POINTS * (self._level_sd if self.prevalence is None else 0)
        mean_risk = np.clip(self._expected_risks.mean(), 1e-9, 1 - 1e-9)
        prevalences = special.expit(special.logit(mean_risk) + levels).clip(1e-9, 1 - 1e-9)
        assumed = risk.mean()
        inflation = np.mean(assumed * (1 - assumed) / (prevalences * (1 - prevalences)))
        here = between + expected.outcome_variance * inflation
        sizes = effective_size(value, here), effective_size(value, future)
        return Estimate.with_intervals("auto", AUC, value, *sizes)

    def _caution(self) -> dict[str, str]:
        sites = self.effects.sites
        if not sites:
            why = "so intervals are wide and rest on assumptions"
            return {"no_outside_sites": f"no labelled outside site to learn from, {why}"}
        if sites < MIN_KNOWN_SITES:
            return {"few_outside_sites": f"learnt from only {sites} labelled outside sites"}
        return {}

    def objections(self) -> list[Message]:
        found = []
        sites = self.effects.sites
        if sites < MIN_KNOWN_SITES:
            tested = (
                f"only {sites} other site{'s' if sites > 1 else ''}" if sites else "no other site"
            )
            text = (
                f"The model has been tested with labels at {tested}. At least {MIN_KNOWN_SITES} "
                "are needed to show how its performance varies between sites."
            )
            found.append(Message("few_outside_sites" if sites else "no_outside_sites", text))
        if sites and self.distance.unusual > MAX_DISTANCE:
            term = self.distance.largest
            what = f'"{self.source.input_names[term - 1]}"' if term else "their predicted risks"
            text = (
                f"These patients differ from those of the sites where the model was tested, most "
                f"of all in {what}, so the results from those sites may not hold here."
            )
            found.append(Message("unlike_known_sites", text))
        return found

    def checks(self) -> Iterator[Message]:
        if self.prevalence is None:
            return
        mean = float(self.scores.risk.mean())
        gap = abs(special.logit(self.prevalence) - special.logit(mean))
        usual = abs(self.effects.level.mean) + 2 * self.effects.level.sd
        if gap > min(max(usual, _MIN_PRIOR_GAP), _MAX_PRIOR_GAP):
            text = (
                f"The stated prevalence of {self.prevalence:.1%} is far from the model's mean risk "
                f"here, {mean:.1%}. Either that figure is wrong, or the risks are miscalibrated at "
                "this site. PPV and NPV rest on the stated figure."
            )
            yield Message("prior", text, "caution")

    def advice(self, headline: Estimate) -> Iterator[Message]:
        if self.prevalence is None:
            yield Message(
                "state_prior",
                "Knowing how common the outcome is here would narrow the ranges of PPV and NPV. "
                "State it with --prevalence.",
            )

    def known_range(self, metric: str) -> tuple[int, float, float] | None:
        return self.source.calibration_ranges.get(metric)


def _by_risks(metric: Metric, expected: Sample, others: list[tuple[Sample, Sample]]) -> Estimate:
    """A metric's variance between sites is how far it moves when the level and the slope do."""
    statistic = metric.statistic(expected)
    value = statistic.value
    between = sum(((metric.value(up) - metric.value(down)) / 2) ** 2 for up, down in others)
    if metric.family == "recall":
        # The share flagged is known, which ties down the recall of a common outcome only.
        other_outcome = expected.events.mean()
        if metric is SENSITIVITY:
            other_outcome = 1 - other_outcome
        between += (_RECALL_MISFIT * other_outcome * value * (1 - value)) ** 2
    floor = (0.5 / (statistic.size + 1)) ** 2  # a proportion of 0 or 1 here need not stay so
    here = between + statistic.outcome_variance
    future = between + statistic.case_mix_variance + floor
    sizes = (effective_size(value, variance, metric.scale) for variance in (here, future))
    row = Estimate.with_intervals("auto", metric, value, *sizes)
    return reaching_the_ends(row, statistic.size, between) if metric.scale == "proportion" else row


def reaching_the_ends(row: Estimate, size: float, between: float) -> Estimate:
    """Stretch the interval of a proportion of `size` cases to 0 or 1, if it may well be just that.

    The cases on each side are a Poisson count, whose mean has the variance `between` from site to
    site. The count is then negative binomial.
    """

    def may_be_no_case(share: float) -> bool:
        shape = share**2 / max(between, 1e-12) + 1e-12
        return shape * math.log1p(share * size / shape) < -math.log((1 - confidence()) / 2)

    if may_be_no_case(row.estimate):
        row = row.changed(low=0.0)
    if may_be_no_case(1 - row.estimate):
        row = row.changed(high=1.0)
    return row

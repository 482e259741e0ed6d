"""The point estimate and the interval of `auto` for a classifier.

`shift.py` describes a site under two scenarios: *familiar* (no domain shift) and *novel* (domain
shift). This module blends a metric's values under the two, by the probability of domain shift, and
adds an interval for the ways in which the blend can be wrong.

Every function takes either numbers or arrays with one element for each benchmark row. `make refit`
therefore fits its constants through the same code that users run.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fedgauge.metrics.intervals import Z, critical_z

# Fixed choices. `make refit` fits the other constants given these, so refit after changing one.
_NOVELTY_FLOOR = 0.1  # keeps the logarithm finite when the novelty is zero
_RESIDUAL_TO_ERROR = 5  # a residual adds a standard error of its own size divided by this

_CHANCE_AUC = 0.5


@dataclass(frozen=True)
class Candidates:
    """One model's value of one metric under each scenario, and the evidence of domain shift.

    Attributes
    ----------
    familiar, at_mixture, plain, novel
        The metric's expected value under the `Shift` probabilities of the same name.
    residual
        The metric's measured value minus its expected value, on the validation set.
    chance
        The metric's value if the predictions were independent of the true classes.
    skill
        Cohen's kappa in the novel scenario, clipped to [0, 1].
    weakness
        The model's validation errors divided by those of always predicting the majority class,
        and at most 1.
    evener
        The change in `novel` when the class distribution is made more uniform.
    below, above
        How far `novel` falls, and rises, over the plausible class distributions. Both are on the
        arcsine scale of `angle`, and are 0 if the user stated the class distribution.
    harder
        From 0 to 1: how clearly the class distribution that the ensemble predicts gives a lower
        accuracy than the assumed one. It is 0 if the user stated the class distribution.
    logit_novelty, feature_novelty
        The size of the domain shift in the ensemble's outputs and in the image features. See
        `novelty.py`. The second is NaN if there are no features.
    alone
        1 if the ensemble has no second opinion, otherwise 0.
    ranks
        1 if the metric is the AUC, otherwise 0.
    needs_mix
        1 for PPV and NPV when the class distribution is not stated, otherwise 0.
    source_variance
        The sampling variance of `residual`.
    familiar_variance, novel_variance
        The variance due to the unknown labels of these cases, in each scenario.
    future_variance
        The further variance due to drawing other cases from the same site.
    """

    familiar: Any
    at_mixture: Any
    plain: Any
    residual: Any
    novel: Any
    chance: Any
    skill: Any
    weakness: Any
    evener: Any
    below: Any
    above: Any
    harder: Any
    logit_novelty: Any
    feature_novelty: Any
    alone: Any
    ranks: Any
    needs_mix: Any
    source_variance: Any
    familiar_variance: Any
    novel_variance: Any
    future_variance: Any


class Gate(NamedTuple):
    """The fitted coefficients of the blend.

    The first four are fitted to detect domain shift, and the rest to minimise the absolute error.

    Attributes
    ----------
    slope
        The log odds of domain shift are this multiple of the log of the novelty.
    features
        The weight of the feature novelty, relative to the logit novelty.
    bare_offset, bare_slope
        The intercept and the slope of those log odds where there are no image features.
    trust, trust_skill, trust_novelty
        The log odds of keeping the familiar scenario despite domain shift: the intercept, the rise
        with the squared skill, and the fall with the log odds of domain shift.
    mixture
        How far the familiar value moves towards `Candidates.at_mixture`. It does so under domain
        shift only as far as `Candidates.harder` says.
    evener
        The weight of `Candidates.evener`: how far an imbalanced class distribution is expected to
        become more uniform at another site.
    discount
        How much of a weak model's skill is discounted in the novel scenario, if there is no second
        opinion.
    ranking
        How far the AUC shrinks towards 0.5 under domain shift, even with a second opinion.
    """

    slope: float
    features: float
    bare_offset: float
    bare_slope: float
    trust: float
    trust_skill: float
    trust_novelty: float
    mixture: float
    evener: float
    discount: float
    ranking: float


class Widths(NamedTuple):
    """The model of the error: the coefficient of each source of it, for every metric and side.

    Attributes
    ----------
    shifted, alone
        Constants: under domain shift, and under domain shift with no second opinion.
    any_mix
        Under domain shift, a class distribution that is not stated may be any plausible one.
    unsure_mix
        Without domain shift, the estimates of the class distribution may still disagree.
    """

    shifted: float
    alone: float
    any_mix: float
    unsure_mix: float


class Fitted(NamedTuple):
    """All the fitted constants. `constants.FITTED` holds those that `auto` uses."""

    gate: Gate
    widths: Widths


def _log_odds_of_shift(c: Any, gate: Gate) -> Any:
    feature_novelty = np.asarray(c.feature_novelty, dtype=float)  # NaN if there are no features
    novelty = c.logit_novelty + _NOVELTY_FLOOR
    with_features = gate.slope * np.log(novelty + gate.features * feature_novelty)
    bare = gate.bare_offset + gate.bare_slope * np.log(novelty)
    return np.where(np.isnan(feature_novelty), bare, with_features)


def newness(c: Any, gate: Gate) -> Any:
    """Return the probability of domain shift. `c` is a `Candidates` or a `Shift`."""
    return special.expit(_log_odds_of_shift(c, gate))


def is_new_domain(c: Any, gate: Gate) -> Any:
    """Return whether domain shift is more likely than not."""
    return newness(c, gate) > 0.5


def novel_weight(c: Candidates, gate: Gate) -> Any:
    """Return the weight of the novel scenario in the blend, from 0 to 1.

    It is below the probability of domain shift, because a model whose classes stay well separated
    can be trusted under a mild shift.
    """
    trust = gate.trust + gate.trust_skill * c.skill**2
    trust = trust - gate.trust_novelty * _log_odds_of_shift(c, gate)
    return newness(c, gate) * special.expit(-trust)


def kept_skill(c: Candidates, gate: Gate) -> Any:
    """Return the fraction of the model's apparent skill that is believed under domain shift.

    A weak model shares mistakes with its own checkpoints, so their agreement overstates its skill.
    """
    return 1 - gate.discount * c.alone * c.weakness * (1 - c.skill)


def readings(c: Candidates, gate: Gate) -> tuple[Any, Any]:
    """Return the metric's corrected value in the familiar scenario, and in the novel one."""
    p_shift = newness(c, gate)
    # With a second opinion, the validation residual does not carry over to another domain.
    residual = c.residual * (1 - p_shift + p_shift * c.alone)

    mixture_weight = gate.mixture * np.maximum(1 - p_shift, c.harder)
    familiar = c.familiar + mixture_weight * (c.at_mixture - c.familiar)

    discounted = c.chance + kept_skill(c, gate) * (c.novel - c.chance)
    novel = discounted + gate.evener * c.evener
    return familiar + residual, novel + residual


def blended(c: Candidates, gate: Gate) -> Any:
    """Return the point estimate: the weighted mean of the two scenarios, within [0, 1]."""
    familiar, novel = readings(c, gate)
    value = familiar + novel_weight(c, gate) * (novel - familiar)
    auc_shrinkage = gate.ranking * c.ranks * newness(c, gate)
    return np.clip(value - auc_shrinkage * (value - _CHANCE_AUC), 0, 1)


def angle(share: Any) -> Any:
    """Apply the arcsine square-root transformation, which stabilises a proportion's variance."""
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def error_terms(c: Candidates, gate: Gate, side: int) -> Any:
    """List the sources of systematic error on one side of the estimate.

    Parameters
    ----------
    side : {-1, 1}
        -1 for the lower bound, and 1 for the upper.

    Returns
    -------
    ndarray of shape (..., 4)
        The size of each source on the arcsine scale, in the order of `Widths`.
    """
    p_shift = newness(c, gate)
    # How far the familiar value moves to this side under each other estimate of the distribution.
    moves = [side * (angle(value) - angle(c.familiar)) for value in (c.plain, c.at_mixture)]
    terms = Widths(
        shifted=p_shift,
        alone=p_shift * c.alone,
        any_mix=p_shift * (c.below if side < 0 else c.above),
        unsure_mix=(1 - p_shift) * np.max(moves, axis=0).clip(0),
    )
    return np.stack(terms, axis=-1)


def sampling_variance(c: Candidates, gate: Gate, future: bool) -> Any:
    """Return the estimate's sampling variance: for these cases or, if `future`, for new ones."""
    p_shift = newness(c, gate)
    validation_variance = c.source_variance + (c.residual / _RESIDUAL_TO_ERROR) ** 2
    familiar_variance = validation_variance + c.familiar_variance
    variance = (1 - p_shift) * familiar_variance + p_shift * c.novel_variance
    return variance + c.future_variance if future else variance


def margin(estimate: Any, side: int, turn: Any, variance: Any) -> Any:
    """Return the distance from the estimate to the lower (`side` -1) or upper (1) bound.

    It adds two errors in quadrature: the systematic error `turn`, which is on the arcsine scale,
    and the sampling error, whose variance is `variance`.
    """
    z = critical_z()
    moved = np.clip(angle(estimate) + side * turn * z / Z, 0, np.pi / 2)
    systematic = np.sin(moved) ** 2 - estimate
    return np.sqrt(systematic**2 + z**2 * variance)


def may_be_anything(c: Candidates, gate: Gate) -> Any:
    """Return whether the metric is PPV or NPV, and cannot be told. See `_any_predictive_value`."""
    return np.logical_and(c.needs_mix, is_new_domain(c, gate))


def _down_to_chance(c: Candidates, side: int, variance: Any) -> Any:
    """The lower bound reaches the value of mere chance.

    A model may rely on something that only its source has, such as a mark on the images. Its
    checkpoints and a second opinion are then misled together, and nothing in their outputs shows
    it. A stated class distribution does not rule that out. Only labels do.
    """
    return c.chance - critical_z() * np.sqrt(variance) if side < 0 else np.nan


def _any_predictive_value(c: Candidates, side: int, variance: Any) -> Any:
    """PPV and NPV follow the prevalence, so they may be anything unless the user states it."""
    return np.where(c.needs_mix, 0 if side < 0 else 1, np.nan)


def _up_to_perfect_auc(c: Candidates, side: int, variance: Any) -> Any:
    """The ensemble's probabilities are too flat to show that an AUC is high, so it may be 1."""
    return np.where(c.ranks, 1, np.nan) if side > 0 else np.nan


OVERRIDES = {
    "down_to_chance": _down_to_chance,
    "any_predictive_value": _any_predictive_value,
    "up_to_perfect_auc": _up_to_perfect_auc,
}
"""Each gives a value that one side of the interval must reach under domain shift, or NaN."""


def bound(
    c: Candidates, fitted: Fitted, side: int, future: bool, overrides: Iterable[str] = OVERRIDES
) -> Any:
    """Return one bound of the interval.

    Parameters
    ----------
    side : {-1, 1}
        -1 for the lower bound, and 1 for the upper.
    future : bool
        Whether the interval is for new cases from the site, rather than for these cases.
    overrides : iterable of str
        The names of the `OVERRIDES` to apply. Only a benchmark leaves any out.
    """
    gate = fitted.gate
    estimate = blended(c, gate)
    variance = sampling_variance(c, gate, future)
    systematic = error_terms(c, gate, side) @ np.asarray(fitted.widths)
    value = estimate + side * margin(estimate, side, systematic, variance)
    for name in overrides:
        must_reach = OVERRIDES[name](c, side, variance)
        is_further = is_new_domain(c, gate) & (side * (must_reach - value) > 0)
        value = np.where(is_further, must_reach, value)
    return np.clip(value, 0, 1)

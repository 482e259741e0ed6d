"""The threshold, minimums and class distribution that a plan gives one model or finding."""

import math
from collections.abc import Sequence

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.priors import parse_prior
from fedgauge.inputs.tables.cells import name_key
from fedgauge.metrics.minimums import as_pairs
from fedgauge.outcomes.base import OutcomeType
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray

_DECIMALS = 12  # as for a score in percent, so that a score at the threshold stays there


def threshold_of(plan: Plan, name: str | None = None, names: Sequence[str] = ()) -> float | None:
    """The threshold of the only model, or of the model or finding `name` among `names`.

    One in percent is returned as a probability, as the scores are.
    """
    text = written_threshold(plan, name, names)
    return None if text is None else _threshold(text, plan)


def written_threshold(plan: Plan, name: str | None, names: Sequence[str]) -> str | None:
    """The same threshold as the user wrote it, with any sign of percent."""
    shared = []
    named: dict[str, str] = {}
    for item in plan.threshold:
        owner, _, text = (part.strip() for part in item.rpartition("="))
        value = _threshold(text, plan)
        if not owner:
            shared.append(text)
        elif _threshold(named.setdefault(_named(owner, names, "threshold"), text), plan) != value:
            raise InputError(f'There are two thresholds for "{owner}". Give one.')
    differ = len({_threshold(text, plan) for text in shared}) > 1
    if differ and (len(shared) != len(names) or named):
        raise InputError(f"There are {len(shared)} thresholds. Give one, or one for each score.")
    if name in named:
        return named[name]
    if differ:
        return shared[names.index(name)]
    return shared[0] if shared else None


def _threshold(text: str, plan: Plan) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'The threshold is "{text}". Give a number, like 0.15.')
    in_percent = plan.score_scale == "percent"
    if in_percent and not text.endswith("%") and 0 < value < 1:
        raise InputError(
            f"The score is in percent, so a threshold of {text} could mean {text}% or "
            f"{100 * value:g}%. Write the one that you mean, with its sign."
        )
    return round(value / 100, _DECIMALS) if in_percent or text.endswith("%") else value


def minimum_of(plan: Plan, name: str | None = None, names: Sequence[str] = ()) -> dict[str, str]:
    """The user's minimums, by metric. One written NAME:METRIC=VALUE is for that name alone."""
    by_owner: dict[str | None, dict[str, str]] = {}
    for key, value in [] if plan.minimum is None else as_pairs(plan.minimum):
        owner, _, metric = key.rpartition(":") if names else ("", "", key)
        stated = by_owner.setdefault(_named(owner, names, "minimum") if owner else None, {})
        metric = next((m for m in stated if m.lower() == metric.strip().lower()), metric.strip())
        if stated.setdefault(metric, value) != value:
            raise InputError(
                f'There are two minimums for "{key}": {stated[metric]} and {value}. Give one, or a '
                "range such as 0.8..1.25."
            )
    return by_owner.get(None, {}) | by_owner.get(name, {})


def _named(owner: str, names: Sequence[str], what: str) -> str:
    owner = owner.strip()
    for name in sorted(names, key=lambda name: name != owner):
        if name_key(name) == name_key(owner):
            return name
    choice = f"Choose from {listing(names)}." if names else "Leave the name out."
    raise InputError(
        f'A {what} is for "{owner}", which is not here.{suggestion(owner, names)} {choice}'
    )


def prior_of(plan: Plan, outcome: OutcomeType) -> FloatArray | None:
    """The stated class distribution, whichever option gave it, or None."""
    if plan.prevalence is not None:
        is_positive = np.array(outcome.class_names) == outcome.positive_class
        return np.where(is_positive, plan.prevalence, 1 - plan.prevalence)
    prior = parse_prior(plan.class_prior, outcome.class_names)
    if prior is not None:
        outcome.require_usable_prior(prior)
    return prior

"""The verdict, and its reasons in plain words. docs/assess.md states the rule."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from fedgauge.estimators.combined import ModelEstimates
from fedgauge.messages import Message
from fedgauge.metrics.intervals import Z, critical_z, interval, unit_variance
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Observations, OutcomeType

Verdict: TypeAlias = Literal[
    "check_data", "collect_cases", "unsuitable", "suitable", "collect_labels"
]

# How a metric stands against a requirement. In the last three its interval meets the requirement,
# but that is not enough: see `_standing`.
_Standing: TypeAlias = Literal[
    "met", "failed", "undefined", "straddles", "labels_fail", "too_close", "unsupported"
]
_CODES = {"met": "above_minimum", "failed": "below_minimum", "undefined": "undefined"}

Z_REPEATED_LOOKS = 2.23
"""Pocock's (1977) one-sided 5% boundary for eight looks. A user may label more and look again, so
a sample of labels must clear a minimum by this many standard errors."""

_POWER_MARGIN = 0.5  # standard errors: the advised number of labels decides about 7 times in 10
_CLOSEST_GAP = 0.02  # a smaller gap to a minimum cannot be settled in practice
_FIRST_BATCH = 100  # labels to ask for when nothing shows how many are needed


@dataclass(frozen=True)
class Grounds:
    """What a verdict rests on.

    Attributes
    ----------
    seen : Observations
    estimates : ModelEstimates
    objections : list of Message
        Reasons why label-free estimates are no evidence here. Only labels can then pass a model.
    size_per_label : callable
        For a metric, the effective sample size that one more label would add.
    """

    seen: Observations
    estimates: ModelEstimates
    objections: list[Message]
    size_per_label: Callable[[Metric], float]

    @property
    def is_audit(self) -> bool:
        """Whether a sample of the cases has labels."""
        return self.seen.n_labelled > 0 and not self.seen.complete


class Decision(NamedTuple):
    """A verdict, its reasons and, if it is ``unsuitable``, the standard errors of the failure."""

    verdict: Verdict
    reasons: list[Message]
    failure_z: float = 0.0


def decide(
    outcome: OutcomeType,
    grounds: Grounds,
    minimums: Mapping[str, Requirement],
    checks: Sequence[Message],
) -> Decision:
    """Give the first verdict that applies, with its reasons.

    To be suitable, a model must meet every minimum and beat every trivial rule, on evidence.
    """
    problems = [check for check in checks if check.is_problem]
    if problems:
        warning = Message("untrustworthy", "Until that is mended, the estimates cannot be trusted.")
        return Decision("check_data", [*problems, warning])
    too_few = outcome.too_few_cases(grounds.seen)
    if too_few:
        return Decision("collect_cases", [too_few])

    rules = list(outcome.trivial_rules(grounds.seen, minimums))
    failures = [rule for rule in rules if isinstance(rule, Message)]
    required = [*minimums.values(), *(rule for rule in rules if isinstance(rule, Requirement))]
    standings = [(wanted, _standing(grounds, wanted)) for wanted in required]
    reasons = list(failures)
    for wanted, standing in standings:
        if not wanted.trivial_rule:
            reasons.append(_reason(grounds, wanted, standing))
        elif standing not in ("met", "unsupported") and not failures:
            reasons.append(_trivial_rule_reason(grounds, wanted, standing))
    reasons = list(dict.fromkeys(reasons))

    failed = [_shortfall(grounds, wanted) for wanted, standing in standings if standing == "failed"]
    if failures or failed:
        return Decision("unsuitable", reasons, math.inf if failures else max(failed))
    undecided = [wanted for wanted, standing in standings if standing != "met"]
    if not undecided:
        beats_rules = Message("above_minimum", "It beats every trivial rule.")
        return Decision("suitable", reasons or [beats_rules])
    if not grounds.seen.complete:
        reasons += grounds.objections
    verdict, advice = _what_would_decide(grounds, undecided)
    return Decision(verdict, [*reasons, advice])


def _shortfall(grounds: Grounds, wanted: Requirement) -> float:
    """The number of standard errors by which an estimate misses a requirement."""
    row = grounds.estimates.best[wanted.metric.name]
    limit = wanted.nearest_limit(row.estimate)
    reach = (
        row.future_high - row.estimate if limit > row.estimate else row.estimate - row.future_low
    )
    return critical_z() * abs(limit - row.estimate) / reach if reach > 0 else math.inf


def _z_to_pass(may_look_again: bool) -> float:
    """The standard errors by which an estimate must clear a minimum."""
    return critical_z() + (Z_REPEATED_LOOKS - Z if may_look_again else 0)


def _standing(grounds: Grounds, wanted: Requirement) -> _Standing:
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if math.isnan(row.estimate + row.future_low):
        return "undefined"
    bounds = (row.future_low, row.future_high)
    if wanted.excludes(*bounds):
        return "failed"
    if not all(map(wanted.holds, bounds)):
        return "straddles"
    if metric.name in grounds.estimates.measured or metric.about == "workload":
        return "met"

    evidence = grounds.estimates.evidence.get(metric.name)
    if evidence and not wanted.holds(evidence.latest):
        return "labels_fail"
    rests_on_sample = grounds.is_audit or evidence is not None
    z = _z_to_pass(rests_on_sample and not wanted.trivial_rule)
    widening = z / critical_z()
    if not all(wanted.holds(row.estimate + (end - row.estimate) * widening) for end in bounds):
        return "too_close"
    if not (grounds.objections or grounds.seen.labelled.is_interim):
        return "met"
    if evidence and all(
        map(wanted.holds, interval(evidence.value, evidence.size, metric.scale, z))
    ):
        return "met"
    return "unsupported"


def _reason(grounds: Grounds, wanted: Requirement, standing: _Standing) -> Message:
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    code = _CODES.get(standing, "undecided")
    if standing == "undefined":
        return Message(
            code, f"The {metric.label} cannot be estimated: {row.note}.", metric=row.metric
        )

    how = "measured" if row.estimator == "measured" else "estimated"
    labels = f", with {row.n_labelled:,} labels" if row.n_labelled else ""
    text = f"The {metric.label} is {how} at {metric.format(row.estimate)}{labels}. "
    likely = (
        f"For future patients it is likely between {metric.format(row.future_low)} and "
        f"{metric.format(row.future_high)}"
    )
    limit = wanted.describe()
    if standing == "labels_fail":
        latest = metric.format(grounds.estimates.evidence[metric.name].latest)
        text += f"But the latest labels alone give {latest}, which does not meet {limit}."
    elif standing == "too_close":
        text += f"{likely}, which is too close to {limit} for a sample of labels to settle."
    elif standing == "unsupported":
        text += f"{likely}. That would meet {limit}, but labels from this site must confirm it."
    elif standing == "straddles":
        text += f"{likely}, so it may or may not meet {limit}."
    else:
        text += f"{likely}, {'all' if standing == 'met' else 'none'} of which meets {limit}."
    return Message(code, text, metric=metric.name)


def _trivial_rule_reason(grounds: Grounds, wanted: Requirement, standing: _Standing) -> Message:
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if standing == "undefined":
        return _reason(grounds, wanted, standing)
    values = (row.estimate, row.future_low, row.future_high, wanted.low)
    estimate, low, high, least = map(metric.format, values)
    verb = "is" if standing == "failed" else "may be"
    text = (
        f"The model {verb} no better than {wanted.trivial_rule}. Its {metric.label} is {estimate} "
        f"({low} to {high}), and would have to exceed {least}."
    )
    return Message(wanted.code, text, metric=metric.name)


def _what_would_decide(grounds: Grounds, undecided: list[Requirement]) -> tuple[Verdict, Message]:
    """More labels for these cases or, if that would take more than there are, more cases."""
    seen = grounds.seen
    unlabelled = 0 if seen.complete else seen.patients.count - seen.n_labelled
    needs = [(_labels_to_decide(grounds, wanted), wanted) for wanted in undecided]
    needs = [need for need in needs if not math.isnan(need[0])]
    if not needs and unlabelled:
        text = f"Only labels can decide that. Start with about {min(_FIRST_BATCH, unlabelled)}."
        return "collect_labels", Message("labels_needed", text)
    if not needs:
        return "collect_cases", Message("cases_needed", "More cases are needed, with their labels.")

    needed, hardest = max(needs, key=lambda need: need[0])
    step = 5 * 10 ** (int(math.log10(needed)) - 1)
    labels = math.ceil(needed / step) * step
    advice = f"About {labels:,}{' more' if seen.n_labelled else ''} labels would probably decide"
    estimate = seen.values[hardest.metric.name]
    if abs(estimate - hardest.nearest_limit(estimate)) < _CLOSEST_GAP:
        advice += ", unless the truth lies as close to the minimum as the estimate does"
    if labels <= unlabelled:
        return "collect_labels", Message("labels_needed", f"{advice}.")
    if grounds.objections and not seen.n_labelled:  # the estimate is too unsure to rule labels out
        text = f"{advice}. Start with the {unlabelled:,} patients here."
        return "collect_labels", Message("labels_needed", text)
    here = "The patients here are labelled already"
    if unlabelled:
        here = f"Only {unlabelled:,} patients here are unlabelled"
    return "collect_cases", Message("cases_needed", f"{advice}. {here}, so more cases are needed.")


def _labels_to_decide(grounds: Grounds, wanted: Requirement) -> float:
    """How many more labels would settle a requirement if the estimate is right, or NaN."""
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    per_label = grounds.size_per_label(metric)
    if math.isnan(row.estimate + row.future_low + per_label):
        return math.nan
    limit = wanted.nearest_limit(row.estimate)
    gap = max(abs(row.estimate - limit), _CLOSEST_GAP)
    is_audited_pass = wanted.holds(row.estimate) and not (
        wanted.trivial_rule or grounds.seen.complete
    )
    z = _z_to_pass(is_audited_pass) + _POWER_MARGIN
    spread = unit_variance(limit, metric.scale)

    if grounds.objections:
        evidence = grounds.estimates.evidence.get(metric.name)
        size_in_hand = evidence.size if evidence else 0.0
    else:
        reach = (
            row.estimate - row.future_low
            if limit < row.estimate
            else row.future_high - row.estimate
        )
        size_in_hand = spread * (critical_z() / max(reach, 1e-3)) ** 2
    size_needed = spread * (z / gap) ** 2
    return max((size_needed - size_in_hand) / max(per_label, 1e-3), MIN_PATIENTS)

"""The verdict, and its reasons in plain words. docs/assess.md states the rule."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fedgauge.assessment.scorecard import Entry, Topic, topic_of
from fedgauge.estimators.combined import ModelEstimates
from fedgauge.estimators.unknowns import Allowance
from fedgauge.messages import Message
from fedgauge.metrics.intervals import RANGES, Z, critical_z, interval, unit_variance
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Observations, OutcomeType

Verdict: TypeAlias = Literal[
    "check_data", "collect_cases", "unsuitable", "partly_suitable", "suitable", "collect_labels"
]

# How a metric stands against a requirement. In the last four its interval would decide,
# but that is not enough: see `_standing`.
_Standing: TypeAlias = Literal[
    "met",
    "failed",
    "undefined",
    "straddles",
    "rests_on_unknowns",
    "labels_fail",
    "too_close",
    "unsupported",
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
    allowance : callable
        For a metric, how far the missing outcomes and scores could move it.
    missing : str
        Who those are, such as "140 patients whose outcome is unknown". It is empty if nobody is.
    """

    seen: Observations
    estimates: ModelEstimates
    objections: list[Message]
    size_per_label: Callable[[Metric], float]
    allowance: Callable[[Metric], Allowance]
    missing: str

    @property
    def is_audit(self) -> bool:
        """Whether a sample of the cases has labels."""
        return self.seen.n_labelled > 0 and not self.seen.is_measured

    def bounds(self, metric: Metric) -> tuple[float, float]:
        """A metric's interval for future patients, widened for what is plausible of the missing."""
        row = self.estimates.best[metric.name]
        return self.allowance(metric).plausible(row.future_low, row.future_high)


class Decision(NamedTuple):
    """A verdict, its reasons, and the scorecard's entry for each requirement."""

    verdict: Verdict
    reasons: list[Message]
    entries: Sequence[Entry] = ()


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
        lacks_most = grounds.seen.labels.n_missing > grounds.seen.labels.known.sum()
        if lacks_most:
            return Decision("collect_labels", [too_few, _find_the_missing(grounds)])
        return Decision("collect_cases", [too_few])

    rules = list(outcome.trivial_rules(grounds.seen, minimums))
    failures = [rule for rule in rules if isinstance(rule, Message)]
    required = [*minimums.values(), *(rule for rule in rules if isinstance(rule, Requirement))]
    standings = [(wanted, _standing(grounds, wanted)) for wanted in required]
    entries = [Entry(_topic_of_failure(failure), "failed", failure) for failure in failures]
    reasons = list(failures)
    for wanted, standing in standings:
        entry = _entry(grounds, wanted, standing)
        is_implied = standing in ("met", "unsupported") or bool(failures)
        if not (wanted.trivial_rule and is_implied):
            reasons.append(entry.message)
        has_minimum = any(topic_of(other.metric) == entry.topic for other in minimums.values())
        if not (wanted.trivial_rule and has_minimum and is_implied):
            entries.append(entry)
    reasons = list(dict.fromkeys(reasons))
    entries = list(dict.fromkeys(entries))

    failed = [wanted for wanted, standing in standings if standing == "failed"]
    if failures or failed:
        doubt = [] if failures else _if_overturned(grounds, failed, is_pass=False)
        return Decision("unsuitable", [*reasons, *doubt], entries)
    undecided = [wanted for wanted, standing in standings if standing != "met"]
    if not undecided:
        reasons = reasons or [Message("above_minimum", "It beats every trivial rule.")]
        return Decision("suitable", [*reasons, *_if_overturned(grounds, required, True)], entries)
    if not grounds.seen.is_measured:
        reasons += grounds.objections
    if any(standing == "rests_on_unknowns" for _, standing in standings):
        advice = _find_the_missing(grounds)
        lacks_only_scores = grounds.seen.is_measured and not grounds.seen.labels.n_missing
        return Decision(
            "check_data" if lacks_only_scores else "collect_labels", [*reasons, advice], entries
        )
    verdict, advice = _what_would_decide(grounds, undecided)
    return Decision(verdict, [*reasons, advice], entries)


def entries_for(grounds: Grounds, rules: Iterable[Requirement]) -> list[Entry]:
    """The scorecard's entries for some trivial `rules` that have no part in the verdict."""
    return [_entry(grounds, wanted, _standing(grounds, wanted)) for wanted in rules]


def _entry(grounds: Grounds, wanted: Requirement, standing: _Standing) -> Entry:
    describe = _trivial_rule_reason if wanted.trivial_rule else _reason
    message = describe(grounds, wanted, standing)
    topic = topic_of(wanted.metric)
    if standing == "failed":
        return Entry(topic, "failed", message, clarity=_shortfall(grounds, wanted))
    return Entry(topic, "met" if standing == "met" else "unknown", message)


def _topic_of_failure(failure: Message) -> Topic:
    return "usefulness" if failure.metric == "flagged" else "discrimination"


def _if_overturned(grounds: Grounds, decided: list[Requirement], is_pass: bool) -> list[Message]:
    """Say so if the extreme case would undo any part of a pass, or every part of a failure."""
    undone = []
    for wanted in decided:
        row = grounds.estimates.best[wanted.metric.name]
        allowance = grounds.allowance(wanted.metric)
        bounds = allowance.extreme(row.future_low, row.future_high)
        if not (all(map(wanted.holds, bounds)) if is_pass else wanted.excludes(*bounds)):
            low, high = allowance.extreme(row.estimate, row.estimate)
            is_lower = row.estimate > wanted.nearest_limit(row.estimate)
            undone.append((wanted.metric, low if is_lower else high))
    if not undone or not (is_pass or len(undone) == len(decided)):
        return []
    metric, value = undone[0]
    shown = metric.format(float(np.clip(value, *RANGES[metric.scale])))
    text = (
        f"This verdict allows for what is plausible of the {grounds.missing}. But at "
        f"{'worst' if is_pass else 'best'}, they would move the {metric.label} to {shown}, and "
        "the verdict would not hold. Find out why they are missing."
    )
    return [Message("unknown_outcomes", text, metric=metric.name)]


def _find_the_missing(grounds: Grounds) -> Message:
    remedy = "Find those outcomes, or label a sample that fedgauge sample draws."
    if not grounds.seen.labels.n_missing:
        remedy = "Find out why the model gave them no score, and have that mended."
    elif not grounds.seen.is_measured:
        remedy = "Find those outcomes, or label more of the sheet."
    return Message("unknown_outcomes", f"The verdict depends on the {grounds.missing}. {remedy}")


def _shortfall(grounds: Grounds, wanted: Requirement) -> float:
    """The number of standard errors by which an estimate misses a requirement."""
    row = grounds.estimates.best[wanted.metric.name]
    limit = wanted.nearest_limit(row.estimate)
    reach = (
        row.future_high - row.estimate if limit > row.estimate else row.estimate - row.future_low
    )
    low, high = grounds.allowance(wanted.metric).plausible(row.estimate, row.estimate)
    gap = max(limit - high, low - limit)
    return critical_z() * gap / reach if reach > 0 else math.inf


def _z_to_pass(may_look_again: bool) -> float:
    """The standard errors by which an estimate must clear a minimum."""
    return critical_z() + (Z_REPEATED_LOOKS - Z if may_look_again else 0)


def _standing(grounds: Grounds, wanted: Requirement) -> _Standing:
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if math.isnan(row.estimate + row.future_low):
        return "undefined"
    bounds = (row.future_low, row.future_high)
    if wanted.excludes(*grounds.bounds(metric)):
        return "failed"
    if not all(map(wanted.holds, grounds.bounds(metric))):
        would_decide = wanted.excludes(*bounds) or all(map(wanted.holds, bounds))
        return "rests_on_unknowns" if would_decide else "straddles"
    if metric.name in grounds.estimates.measured or metric.about == "workload":
        return "met"

    evidence = grounds.estimates.evidence.get(metric.name)
    if evidence and not wanted.holds(evidence.latest):
        return "labels_fail"
    rests_on_sample = grounds.is_audit or evidence is not None
    z = _z_to_pass(rests_on_sample and not wanted.trivial_rule)
    widening = z / critical_z()
    low, high = (row.estimate + (end - row.estimate) * widening for end in bounds)
    allowance = grounds.allowance(metric)
    if not all(map(wanted.holds, allowance.plausible(low, high))):
        return "too_close"
    if not (grounds.objections or grounds.seen.labelled.is_interim):
        return "met"
    if evidence and all(
        map(
            wanted.holds,
            allowance.plausible(*interval(evidence.value, evidence.size, metric.scale, z)),
        )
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
    labels = f", with the outcomes of {row.n_labelled:,} patients" if row.n_labelled else ""
    text = f"The {metric.label} is {how} at {metric.format(row.estimate)}{labels}. "
    likely = (
        f"For future patients it is likely between {metric.format(row.future_low)} and "
        f"{metric.format(row.future_high)}"
    )
    limit = wanted.describe()
    if standing == "labels_fail":
        latest = metric.format(grounds.estimates.evidence[metric.name].latest)
        text += f"But the latest labels alone give {latest}, which does not meet {limit}."
    elif standing == "rests_on_unknowns":
        text += f"{likely}. {_allowing(grounds, metric)}, so it may or may not meet {limit}."
    elif standing == "too_close":
        text += f"{likely}, which is too close to {limit} for a sample of labels to settle."
    elif standing == "unsupported":
        text += f"{likely}. That would meet {limit}, but labels from this site must confirm it."
    elif standing == "straddles":
        text += f"{likely}, so it may or may not meet {limit}."
    else:
        text += f"{likely}, {'all' if standing == 'met' else 'none'} of which meets {limit}."
    return Message(code, text, metric=metric.name)


def _allowing(grounds: Grounds, metric: Metric) -> str:
    low, high = np.clip(grounds.bounds(metric), *RANGES[metric.scale])
    return (
        f"Allowing for the {grounds.missing}, it may be between {metric.format(low)} and "
        f"{metric.format(high)}"
    )


def _trivial_rule_reason(grounds: Grounds, wanted: Requirement, standing: _Standing) -> Message:
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if standing == "undefined":
        return _reason(grounds, wanted, standing)
    values = (row.estimate, row.future_low, row.future_high, wanted.low)
    estimate, low, high, least = map(metric.format, values)
    if standing in ("met", "unsupported"):
        verb = "beats" if standing == "met" else "is expected to beat"
        text = (
            f"The model {verb} {wanted.trivial_rule}: its {metric.label} is {estimate} ({low} to "
            f"{high}), which is over {least}."
        )
        return Message("above_minimum", text, metric=metric.name)
    verb = "is" if standing == "failed" else "may be"
    text = (
        f"The model {verb} no better than {wanted.trivial_rule}. Its {metric.label} is {estimate} "
        f"({low} to {high}), and would have to exceed {least}."
    )
    if standing == "rests_on_unknowns":
        text += f" {_allowing(grounds, metric)}."
    return Message(wanted.code, text, metric=metric.name)


def _what_would_decide(grounds: Grounds, undecided: list[Requirement]) -> tuple[Verdict, Message]:
    """More labels for these cases or, if that would take more than there are, more cases."""
    seen = grounds.seen
    unlabelled = seen.patients.count - seen.n_labelled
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
        wanted.trivial_rule or grounds.seen.is_measured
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

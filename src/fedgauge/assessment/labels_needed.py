"""How many more labels, or cases, would decide an open verdict."""

import math

from fedgauge.assessment.grounds import (
    Grounds,
    Verdict,
    z_to_pass,
)
from fedgauge.messages import Message
from fedgauge.metrics.intervals import critical_z, unit_variance
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.sample_sizes import MIN_PATIENTS

_POWER_MARGIN = 0.5  # standard errors: the advised number of labels decides about 7 times in 10
_CLOSEST_GAP = 0.02  # a smaller gap to a minimum cannot be settled in practice
_FIRST_BATCH = 100  # labels to ask for when nothing shows how many are needed


def what_would_decide(grounds: Grounds, undecided: list[Requirement]) -> tuple[Verdict, Message]:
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
    labels = _rounded_up(needed)
    more = " more" if seen.n_labelled else ""
    advice = f"About {labels:,}{more} labels would probably decide"
    if _gap(grounds, hardest) == _CLOSEST_GAP:
        advice = (
            f"The {hardest.metric.label} is so close to {_limit(grounds, hardest)} that it may "
            f"never be settled. If the truth is {100 * _CLOSEST_GAP:.0f} points from that, "
            f"a{advice[1:]}"
        )
    if labels <= unlabelled:
        return "collect_labels", Message("labels_needed", f"{advice}.")
    if grounds.objections and not seen.n_labelled:  # the estimate is too unsure to rule labels out
        text = f"{advice}. Start with the {unlabelled:,} patients here."
        return "collect_labels", Message("labels_needed", text)
    hoped_for = max(_labels_to_decide(grounds, wanted, if_further=True) for _, wanted in needs)
    if hoped_for <= unlabelled:
        text = (
            f"About {min(_rounded_up(hoped_for), unlabelled):,}{more} labels could decide. But if "
            f"the true {hardest.metric.label} is close to {_limit(grounds, hardest)}, more "
            "patients are needed too."
        )
        return "collect_labels", Message("labels_needed", text)
    here = "The patients here are labelled already"
    if unlabelled:
        here = f"Only {unlabelled:,} patients here are unlabelled"
    return "collect_cases", Message("cases_needed", f"{advice}. {here}, so more cases are needed.")


def _rounded_up(labels: float) -> int:
    step: int = 5 * 10 ** (int(math.log10(labels)) - 1)
    return math.ceil(labels / step) * step


def _limit(grounds: Grounds, wanted: Requirement) -> str:
    return wanted.metric.format(wanted.nearest_limit(grounds.seen.values[wanted.metric.name]))


def _gap(grounds: Grounds, wanted: Requirement) -> float:
    """How far the truth is from the limit, if the estimate is right."""
    estimate = grounds.seen.values[wanted.metric.name]
    return max(abs(estimate - wanted.nearest_limit(estimate)), _CLOSEST_GAP)


def _labels_to_decide(grounds: Grounds, wanted: Requirement, if_further: bool = False) -> float:
    """How many more labels would settle a requirement if the estimate is right, or NaN.

    `if_further` supposes instead that the truth is a standard error further from the limit, as it
    well may be. Only labels could show that, so the estimate without labels is then of no help.
    """
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    per_label = grounds.size_per_label(metric)
    if math.isnan(row.estimate + row.future_low + per_label):
        return math.nan
    limit = wanted.nearest_limit(row.estimate)
    gap = _gap(grounds, wanted)
    if if_further:
        gap += (row.high - row.low) / (2 * critical_z())
    is_audited_pass = wanted.holds(row.estimate) and not (
        wanted.trivial_rule or grounds.seen.is_measured
    )
    z = z_to_pass(is_audited_pass) + _POWER_MARGIN
    spread = unit_variance(limit, metric.scale)

    if grounds.objections or if_further:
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

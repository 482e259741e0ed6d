"""What the reader of a site's verdict should also know, in plain words."""

from collections.abc import Iterator

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.fairness import Gap
from fedgauge.assessment.task import Task
from fedgauge.messages import Message
from fedgauge.outcomes.base import OutcomeType


def site_remarks(task: Task, whole: Evaluation, groups: list[Evaluation]) -> Iterator[Message]:
    """Yield the remarks on overruled checks, on the subgroups and on the release."""
    said = {reason.text for reason in whole.reasons}
    for check in whole.checks:
        if check.accepted:
            yield Message(
                "accepted", f"The analyst overruled this check ({check.code}): {check.text}"
            )
        elif check.code == "labels_reused" and check.text not in said:
            yield Message(check.code, check.text)
        elif check.code == "prior":
            yield Message("prior_contradicted", check.text)

    unsuitable = [group.name for group in groups if group.verdict == "unsuitable"]
    if unsuitable:
        yield Message("group_unsuitable", f"The model is unsuitable where {_in_words(unsuitable)}.")
    one_outcome = [group.name for group in groups if group.reasons[0].code == "one_outcome"]
    if one_outcome:
        yield Message("one_outcome", f"Every label is the same where {_in_words(one_outcome)}.")

    card = task.card
    yield from (Message(code, text) for code, text in card.objections if text not in said)
    if task.outcome.disease not in (None, "1"):
        yield Message("positive_class", f'The positive class is "{task.outcome.disease}".')
    if card.recalibration:
        yield Message("recalibrated", card.recalibration)
    if card.simulated:
        text = "This release was made from simulated data. It is not for use on patients."
        yield Message("simulated", text)


def gap_message(gap: Gap, outcome: OutcomeType) -> Message:
    """Put a gap between two groups into words."""
    label = next(metric.label for metric in outcome.metrics if metric.name == gap.metric)
    direction = "lower" if gap.gap < 0 else "higher"
    text = (
        f"The {label} is about {100 * abs(gap.gap):.0f} points {direction} where "
        f"{_in_words([gap.group])} than where {_in_words([gap.reference])}."
    )
    return Message("group_gap", text, metric=gap.metric)


def _in_words(groups: list[str]) -> str:
    return ", ".join(name.replace("=", " is ", 1) for name in groups)

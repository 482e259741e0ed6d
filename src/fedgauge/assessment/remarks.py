"""What the reader of a site's verdict should also know, in plain words."""

from collections.abc import Iterator
from dataclasses import replace

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.fairness import Gap
from fedgauge.assessment.scorecard import Entry, Standing
from fedgauge.assessment.task import Task
from fedgauge.messages import Message
from fedgauge.metrics.intervals import bonferroni_z
from fedgauge.outcomes.base import OutcomeType


def site_remarks(
    task: Task, whole: Evaluation, groups: list[Evaluation], failing: list[str]
) -> Iterator[Message]:
    """Yield the remarks on overruled checks, on the `failing` subgroups and on the release."""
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

    if failing:
        yield Message("group_unsuitable", f"The model is unsuitable where {_in_words(failing)}.")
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


def group_entries(whole: Evaluation, groups: list[Evaluation], n_findings: int) -> list[Entry]:
    """An entry for each subgroup, and one more if its risks are wrong and the site's are not.

    Among many groups one may fall short by chance, so a failure must be clear after Bonferroni's
    correction for those that could be judged.
    """
    n_looks = max(sum(group.can_be_judged for group in groups), 1) * n_findings
    needed = bonferroni_z(n_looks)
    failed = {entry.message.metric for entry in whole.scorecard if entry.standing == "failed"}
    entries = []
    for group in groups:
        where = f"Where {_in_words([group.name])} ({group.n_patients:,} patients)"
        standing: Standing = "met" if group.verdict == "suitable" else "unknown"
        reasons = [reason for reason in group.reasons if reason.code != "above_minimum"]
        reason = group.reasons[0] if standing == "met" or not reasons else reasons[0]
        code, text = reason.code, reason.text
        if group.verdict == "unsuitable":
            failure = next(
                e
                for e in group.scorecard
                if e.clarity == group.failure_z and e.standing == "failed"
            )
            code, text = "group_unsuitable", failure.message.text
            if group.failure_z >= needed:
                standing = "failed"
            else:
                code = "may_be_chance"
                text += f" But among {n_looks} groups, one may fall so far short by chance."
        entries.append(
            Entry(
                "group", standing, Message(code, f"{where}: {text}", group=group.name), group.name
            )
        )
        entries += [
            replace(
                e, group=group.name, message=replace(e.message, text=f"{where}: {e.message.text}")
            )
            for e in group.scorecard
            if e.message.code == "miscalibrated"
            and e.clarity >= needed
            and e.message.metric not in failed
            and standing != "failed"
        ]
    return entries


def gap_message(gap: Gap, outcome: OutcomeType) -> Message:
    """Put a gap between two groups into words."""
    metric = next(metric for metric in outcome.metrics if metric.name == gap.metric)
    direction = "lower" if gap.gap < 0 else "higher"
    size = f"{100 * abs(gap.gap):.0f} points"
    if metric.scale != "proportion":
        size = metric.format(abs(gap.gap))
    text = (
        f"The {metric.label} is about {size} {direction} where "
        f"{_in_words([gap.group])} than where {_in_words([gap.reference])}."
    )
    return Message("group_gap", text, metric=gap.metric)


def _in_words(groups: list[str]) -> str:
    return ", ".join(name.replace("=", " is ", 1) for name in groups)

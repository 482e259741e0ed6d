"""What a verdict's reader should also know, in plain words."""

from collections.abc import Iterator

from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.fairness import Gap
from fedgauge.assessment.findings import Group
from fedgauge.assessment.request import Request
from fedgauge.messages import Message


def site_remarks(
    evaluation: Evaluation, request: Request, whole: Group, groups: list[Group], checks: list[Check]
) -> Iterator[Message]:
    for check in checks:
        if check.accepted:
            yield Message(
                "accepted", f"The user overruled this check ({check.kind}): {check.message}"
            )
        elif check.kind == "labels_reused":
            yield Message(check.kind, check.message)
        elif check.kind == "prior":
            yield Message("prior_contradicted", check.message)
    if whole.verdict != "check_data" and not evaluation.too_few(whole.basis):
        if any("contradicted" in row.notes for row in whole.basis.best.values()):
            text = "The labels disagree with what was expected without them, and count for more."
            yield Message("contradicted", text)
        yield from evaluation.remarks(whole.basis)
    for code, opening, names in (
        (
            "group_unsuitable",
            "The model is unsuitable",
            [g.name for g in groups if g.verdict == "unsuitable"],
        ),
        (
            "one_outcome",
            "Every label is the same",
            [g.name for g in groups if g.reasons[0].code == "one_outcome"],
        ),
    ):
        if names:
            yield Message(
                code, f"{opening} where {', '.join(n.replace('=', ' is ', 1) for n in names)}."
            )
    if request.positive:
        yield Message("positive_class", f'The positive class is "{request.positive}".')
    if request.card.recalibration:
        yield Message("recalibrated", request.card.recalibration)
    if request.card.simulated:
        text = "This release was trained on simulated data. It is not for use on patients."
        yield Message("simulated", text)


def gap_notice(gap: Gap, request: Request) -> Message:
    here, there = (name.replace("=", " is ", 1) for name in (gap.group, gap.reference))
    size, way = f"{100 * abs(gap.gap):.0f} points", "lower" if gap.gap < 0 else "higher"
    label = request.metrics[gap.metric].label
    return Message(
        "group_gap", f"The {label} is about {size} {way} where {here} than where {there}."
    )

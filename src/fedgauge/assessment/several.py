"""One verdict for several findings of a multi-label model, or for several models."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.grounds import Verdict
from fedgauge.assessment.scorecard import Entry
from fedgauge.assessment.task import Task
from fedgauge.messages import Message
from fedgauge.metrics.intervals import bonferroni_z

WORST_FIRST: tuple[Verdict, ...] = (
    "check_data",
    "unsuitable",
    "collect_labels",
    "collect_cases",
    "partly_suitable",
    "suitable",
)


def overall(parts: Sequence[tuple[Task, Evaluation]]) -> tuple[Verdict, list[Message]]:
    """The least favourable of the parts' verdicts, and every part's reasons under its name.

    Requiring every part to be suitable makes a false pass no likelier than for one. But with many
    findings one may fail by chance, so a failure must be clear after Bonferroni's correction.
    """
    if len(parts) == 1 and not parts[0][0].outcome.finding:
        return parts[0][1].verdict, parts[0][1].reasons
    verdicts = []
    remarks = []
    n_findings = parts[0][0].outcome.n_findings
    needed = bonferroni_z(n_findings)
    for task, found in parts:
        if found.verdict == "unsuitable" and n_findings > 1 and found.failure_z < needed:
            text = (
                f"{task.name} falls short, but among {n_findings} findings one may do so by "
                "chance. More labels would settle it."
            )
            remarks.append(Message("may_be_chance", text))
            verdicts.append("collect_cases" if found.is_measured else "collect_labels")
        else:
            verdicts.append(found.verdict)

    ranked = sorted(parts, key=lambda part: WORST_FIRST.index(part[1].verdict))
    reasons = [named(reason, task) for task, found in ranked for reason in found.reasons]
    return next(verdict for verdict in WORST_FIRST if verdict in verdicts), [*reasons, *remarks]


def named(message: Message, task: Task) -> Message:
    """A message about one of several models or findings, with that one's name in front."""
    return replace(message, text=f"{task.name}: {message.text}")


def scorecard_of(parts: Sequence[tuple[Task, Evaluation]]) -> list[Entry]:
    """The one scorecard of all the models or findings, with the gravest failures first."""
    entries = [
        replace(entry, model=task.name) for task, found in parts for entry in found.scorecard
    ]
    failed = [entry for entry in entries if entry.standing == "failed"]
    failed.sort(key=lambda entry: entry.topic == "calibration")
    return [*failed, *(entry for entry in entries if entry.standing != "failed")]


def further_reasons(reasons: Sequence[Message], scorecard: Sequence[Entry]) -> list[Message]:
    """The reasons for a verdict that its scorecard does not already give."""
    said = already_said((entry.model, entry.message.text) for entry in scorecard)
    return [reason for reason in reasons if reason.text not in said]


def already_said(entries: Iterable[tuple[str, str]]) -> set[str]:
    """The texts of the reasons that would repeat a scorecard's entries, each a model and a text."""
    return {wording for model, text in entries for wording in (text, f"{model}: {text}")}

"""Completing a scorecard with the topics for which the user set no minimum."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.completeness import completeness_in_words
from fedgauge.assessment.grounds import Grounds
from fedgauge.assessment.scorecard import Entry, Topic, calibration_entries, topic_of
from fedgauge.assessment.verdict import Decision, entries_for
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import CALIBRATION_SLOPE, FLAGGED, OE_RATIO


def all_entries(
    cohort: Cohort, grounds: Grounds, decision: Decision, minimums: Mapping[str, Requirement]
) -> list[Entry]:
    """The verdict's own entries, and then the others. Broken or too few data leave those open."""
    completeness = Message("completeness", completeness_in_words(cohort))
    if not decision.entries:
        entries = [
            Entry("data", "failed" if reason.is_problem else "unknown", reason)
            for reason in decision.reasons
        ]
        is_broken = any(reason.is_problem for reason in decision.reasons)
        is_complete = cohort.labels.known.all() and not (cohort.unscored or is_broken)
        return [*entries, Entry("data", "met" if is_complete else "unknown", completeness)]

    entries = [*decision.entries, *_calibration(grounds, minimums)]
    if FLAGGED.name in grounds.estimates.best:
        entries += _usefulness(cohort, grounds, decision, minimums)
    doubts = [reason for reason in decision.reasons if reason.code == "unknown_outcomes"]
    is_known = cohort.labels.known.any() and not (doubts or cohort.is_said_to_be_random)
    entries.append(Entry("data", "met" if is_known else "unknown", completeness))
    if grounds.seen.labelled.is_interim:
        doubts += [m for m in cohort.target.outcome.remarks(grounds.seen) if m.code == "interim"]
    return [*entries, *(Entry("data", "unknown", doubt) for doubt in doubts)]


def _calibration(grounds: Grounds, minimums: Mapping[str, Requirement]) -> Iterator[Entry]:
    best = grounds.estimates.best
    metrics = [
        metric
        for metric in (OE_RATIO, CALIBRATION_SLOPE)
        if metric.name in best and metric.name not in minimums
    ]
    if any(metric.name in grounds.estimates.evidence for metric in metrics):
        allowances = {metric.name: grounds.allowance(metric) for metric in metrics}
        yield from calibration_entries(best, allowances)
    elif metrics:
        yield _unknown("calibration", "Only outcomes can show whether the model's risks come true.")
    elif grounds.seen.decisions.stays is not None:
        yield _unknown("calibration", "An early-warning score is not judged as a risk.")
    elif FLAGGED.name in best and OE_RATIO.name not in best:
        yield _unknown("calibration", "The score is not a probability, so it has no calibration.")


def _usefulness(
    cohort: Cohort, grounds: Grounds, decision: Decision, minimums: Mapping[str, Requirement]
) -> list[Entry]:
    """Whether acting on the model beats treating all or none, unless the verdict has said so."""
    judged = [entry.message for entry in decision.entries if entry.topic == "usefulness"]
    if any(each.code == "no_net_benefit" or each.metric == FLAGGED.name for each in judged):
        return []
    has_minimum = any(topic_of(wanted.metric) == "usefulness" for wanted in minimums.values())
    entries = [
        _outside_the_verdict(entry)
        for entry in entries_for(grounds, cohort.target.outcome.benefit_rules(grounds.seen))
        if entry.message not in judged and not (has_minimum and entry.standing == "met")
    ]
    if entries or judged:
        return entries
    needs = "a threshold"
    if OE_RATIO.name not in grounds.estimates.best:  # there is no risk, and so no net benefit
        needs = "a minimum at a threshold, such as one for sensitivity"
    text = f"Whether acting on the model helps was not judged. That needs {needs}."
    return [_unknown("usefulness", text)]


def _outside_the_verdict(entry: Entry) -> Entry:
    if entry.standing != "failed":
        return entry
    text = (
        f"{entry.message.text} This hospital did not choose that threshold, so the verdict leaves "
        "this out. To make it count, give --threshold."
    )
    return replace(entry, message=replace(entry.message, text=text))


def _unknown(topic: Topic, text: str) -> Entry:
    return Entry(topic, "unknown", Message("undefined", text))

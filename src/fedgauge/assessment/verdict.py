"""The verdict. docs/assess.md states the rule."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fedgauge.assessment.grounds import Grounds, Position, Verdict, position_of, shortfall
from fedgauge.assessment.labels_needed import what_would_decide
from fedgauge.assessment.reasons import (
    find_the_missing,
    if_overturned,
    if_unconfirmed,
    minimum_reason,
    trivial_rule_reason,
)
from fedgauge.assessment.scorecard import Entry, Topic, topic_of
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Requirement
from fedgauge.outcomes.base import OutcomeType


class Decision(NamedTuple):
    """A verdict, its reasons, and the scorecard's entry for each requirement."""

    verdict: Verdict
    reasons: list[Message]
    entries: Sequence[Entry] = ()
    required: Sequence[Requirement] = ()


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
            return Decision("collect_labels", [too_few, find_the_missing(grounds)])
        if too_few.code == "one_outcome" and grounds.missing:  # they may be all who had the other
            return Decision(_verdict_for_missing(grounds), [too_few, find_the_missing(grounds)])
        if too_few.code == "one_outcome" and grounds.is_audit:
            return Decision("collect_labels", [too_few])
        return Decision("collect_cases", [too_few])

    rules = list(outcome.trivial_rules(grounds.seen, minimums))
    failures = [rule for rule in rules if isinstance(rule, Message)]
    required = [*minimums.values(), *(rule for rule in rules if isinstance(rule, Requirement))]
    positions = [(wanted, position_of(grounds, wanted)) for wanted in required]
    entries = [Entry(_topic_of_failure(failure), "failed", failure) for failure in failures]
    reasons = list(failures)
    for wanted, position in positions:
        entry = _entry(grounds, wanted, position)
        is_implied = position in ("met", "unsupported") or bool(failures)
        if not (wanted.trivial_rule and is_implied):
            reasons.append(entry.message)
        has_minimum = any(topic_of(other.metric) == entry.topic for other in minimums.values())
        if not (wanted.trivial_rule and has_minimum and is_implied):
            entries.append(entry)
    reasons = list(dict.fromkeys(reasons))
    entries = list(dict.fromkeys(entries))

    failed = [wanted for wanted, position in positions if position == "failed"]
    if failures or failed:
        doubt = [] if failures else _doubts(grounds, failed, is_pass=False)
        return Decision("unsuitable", [*reasons, *doubt], entries, required)
    undecided = [wanted for wanted, position in positions if position != "met"]
    if not undecided:
        reasons = reasons or [Message("above_minimum", "It beats every trivial rule.")]
        doubt = _doubts(grounds, required, is_pass=True)
        return Decision("suitable", [*reasons, *doubt], entries, required)
    if not grounds.seen.is_measured:
        reasons += grounds.objections
    if any(position == "rests_on_unknowns" for _, position in positions):
        return Decision(
            _verdict_for_missing(grounds), [*reasons, find_the_missing(grounds)], entries, required
        )
    verdict, advice = what_would_decide(grounds, undecided)
    return Decision(verdict, [*reasons, advice], entries, required)


def entries_for(grounds: Grounds, rules: Iterable[Requirement]) -> list[Entry]:
    """The scorecard's entries for some trivial `rules` that have no part in the verdict."""
    return [_entry(grounds, wanted, position_of(grounds, wanted)) for wanted in rules]


def _doubts(grounds: Grounds, decided: list[Requirement], is_pass: bool) -> list[Message]:
    return [*if_overturned(grounds, decided, is_pass), *if_unconfirmed(grounds, decided, is_pass)]


def _entry(grounds: Grounds, wanted: Requirement, position: Position) -> Entry:
    describe = trivial_rule_reason if wanted.trivial_rule else minimum_reason
    message = describe(grounds, wanted, position)
    topic = topic_of(wanted.metric)
    if position == "failed":
        return Entry(topic, "failed", message, clarity=shortfall(grounds, wanted))
    return Entry(topic, "met" if position == "met" else "unknown", message)


def _topic_of_failure(failure: Message) -> Topic:
    return "usefulness" if failure.metric == "flagged" else "discrimination"


def _verdict_for_missing(grounds: Grounds) -> Verdict:
    lacks_only_scores = grounds.seen.is_measured and not grounds.seen.labels.n_missing
    return "check_data" if lacks_only_scores else "collect_labels"

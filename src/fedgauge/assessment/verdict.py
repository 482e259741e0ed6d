"""The verdict, and its reasons in plain words."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.evaluation import Basis, Evaluation, Requirement
from fedgauge.estimators.audit import CLOSEST_GAP, labels_to_decide
from fedgauge.messages import Message

Verdict = Literal["check_data", "collect_cases", "unsuitable", "suitable", "collect_labels"]
_Side = Literal["above_minimum", "below_minimum", "undecided", "undefined"]

_WHERE = {
    "above_minimum": "is all at or above",
    "below_minimum": "is all below",
    "undecided": "lies on both sides of",
}


def decide(
    evaluation: Evaluation, basis: Basis, minimums: Sequence[Requirement], checks: Sequence[Check]
) -> tuple[Verdict, list[Message]]:
    """The first verdict that applies. Every minimum must be met, and every trivial rule beaten."""
    if problems := [Message(c.kind, c.message) for c in checks if c.severity == "problem"]:
        warning = Message("untrustworthy", "Until that is mended, the estimates cannot be trusted.")
        return "check_data", [*problems, warning]
    if too_few := evaluation.too_few(basis):
        return "collect_cases", [too_few]
    rivals = list(evaluation.rivals(basis, {m.metric.name: m.least for m in minimums}))
    failures = [rival for rival in rivals if isinstance(rival, Message)]
    required = [*minimums, *(rival for rival in rivals if isinstance(rival, Requirement))]
    sides = [(wanted, _side(basis, wanted)) for wanted in required]
    shown = [
        (w, side) for w, side in sides if not w.rival or (side != "above_minimum" and not failures)
    ]
    reasons = [*failures, *(_reason(basis, *item) for item in shown)]
    if failures or any(side == "below_minimum" for _, side in sides):
        return "unsuitable", reasons
    if not (undecided := [wanted for wanted, side in sides if side != "above_minimum"]):
        doubt = evaluation.doubt(basis)
        return ("collect_labels", [*reasons, doubt]) if doubt else ("suitable", reasons)
    verdict, advice = _what_would_decide(basis, undecided, evaluation.label_worth)
    return verdict, [*reasons, advice]


def _side(basis: Basis, wanted: Requirement) -> _Side:
    """Where the whole interval for future patients lies. A rival must be beaten, not matched."""
    row, least = basis.best[wanted.metric.name], wanted.least + 1e-9 * bool(wanted.rival)
    if math.isnan(row.estimate):
        return "undefined"
    if row.future_high < least:
        return "below_minimum"
    met = row.future_low >= least and not basis.labels_alone.get(row.metric, 1) < least
    return "above_minimum" if met else "undecided"


def _reason(basis: Basis, wanted: Requirement, side: _Side) -> Message:
    metric, row = wanted.metric, basis.best[wanted.metric.name]
    if side == "undefined":
        return Message(side, f"The {metric.label} cannot be estimated: {row.note}.")
    values = (row.estimate, row.future_low, row.future_high, wanted.least)
    estimate, low, high, least = map(metric.format, values)
    if wanted.rival:
        doubt = "is no better" if side == "below_minimum" else "may be no better"
        figures = (
            f"Its {metric.label} is {estimate} ({low} to {high}), and would have to exceed {least}"
        )
        return Message(wanted.code, f"The model {doubt} than {wanted.rival}. {figures}.")
    how = "measured" if basis.complete else "estimated"
    labels = f", with {row.n_labelled:,} labels" if row.n_labelled else ""
    text = f"The {metric.label} is {how} at {estimate}{labels}."
    if side == "undecided" and row.future_low >= wanted.least:
        alone = metric.format(basis.labels_alone[row.metric])
        return Message(
            side, f"{text} But the labels alone give {alone}, under the minimum of {least}."
        )
    likely = f"For future patients it is likely between {low} and {high}"
    return Message(side, f"{text} {likely}, which {_WHERE[side]} the minimum of {least}.")


def _what_would_decide(
    basis: Basis, undecided: list[Requirement], worth: Callable[[str], float]
) -> tuple[Verdict, Message]:
    """More labels for these cases or, if that would take more than there are, more cases."""
    unlabelled = 0 if basis.complete else basis.n - len(basis.known)
    rows = [(basis.best[wanted.metric.name], wanted.least) for wanted in undecided]
    needs = [
        (labels_to_decide(r, least, worth(r.metric)), r, least)
        for r, least in rows
        if not math.isnan(r.estimate)
    ]
    if not needs and unlabelled:
        return "collect_labels", Message("labels_needed", "Only labels can decide that.")
    if not needs:
        return "collect_cases", Message("cases_needed", "More cases are needed, with their labels.")
    labels, row, least = max(needs, key=lambda need: need[0])
    advice = f"About {labels:,}{' more' if row.n_labelled else ''} labels would probably decide"
    if abs(row.estimate - least) < CLOSEST_GAP:
        advice += ", unless the truth lies as close to the minimum as the estimate does"
    if labels <= unlabelled:
        return "collect_labels", Message("labels_needed", f"{advice}.")
    here = (
        f"Only {unlabelled:,} cases here are unlabelled"
        if unlabelled
        else "The cases here are labelled already"
    )
    return "collect_cases", Message("cases_needed", f"{advice}. {here}, so more cases are needed.")

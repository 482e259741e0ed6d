"""The headline of a site's history: how things stand, since when, on what evidence, what to do."""

from collections.abc import Sequence
from itertools import takewhile

from fedgauge.assessment.monitoring.history import Watched
from fedgauge.assessment.monitoring.signals import Signal
from fedgauge.assessment.several import overall, scorecard_of
from fedgauge.metrics.registry import OE_RATIO
from fedgauge.report import wording

_ACTIONS = wording.NEXT_STEPS | {
    "suitable": "Keep monitoring.",
    "collect_cases": "Keep monitoring. Later periods will add to the evidence.",
    "collect_labels": "Wait for the outcomes, or have a clinician label a random sample of cases.",
}


def present_state(watched: Sequence[Watched]) -> dict[str, str]:
    """Its state ("alert" or a verdict), since, headline, evidence and action."""
    tasks = [each.task for each in watched]
    by_period = list(zip(*(each.periods for each in watched), strict=True))
    wholes = [list(zip(tasks, (p.result.whole for p in parts), strict=True)) for parts in by_period]
    names = [parts[0].period.name for parts in by_period]
    alerts = [alert for part in by_period[-1] for alert in part.alerts]
    state: str
    if alerts:
        state, since = "alert", min(alert.since for alert in alerts)
        count = "An alert is open" if len(alerts) == 1 else f"{len(alerts)} alerts are open"
        headline = f"{count}, {'the first ' if len(alerts) > 1 else ''}since {since}"
        action = _what_to_do(alerts)
    else:
        verdicts = [overall(parts)[0] for parts in wholes]
        state = verdicts[-1]
        since = names[-len(list(takewhile(lambda other: other == state, reversed(verdicts))))]
        headline = f"No alert is open. {wording.HEADLINES[state]}, since {since}"
        action = wording.next_step(state, scorecard_of(wholes[-1]), _ACTIONS)

    labelled = [
        name
        for name, parts in zip(names, wholes, strict=True)
        if any(whole.n_labelled for _, whole in parts)
    ]
    evidence = wording.basis(wholes[-1][0][1])
    if labelled:
        evidence = f"This site's outcomes up to {labelled[-1]}."
        if labelled[-1] != names[-1]:
            evidence += " Later periods are estimates, and a change in the model there goes unseen."
    return {
        "state": state,
        "since": since,
        "headline": headline,
        "evidence": evidence,
        "action": action,
    }


def _what_to_do(alerts: Sequence[Signal]) -> str:
    """Each action once. Recalibrating is not advised for a model that falls short in other ways."""
    graver = [a for a in alerts if a.kind == "performance" and a.message.code != OE_RATIO.name]
    actions = dict.fromkeys(
        a.action for a in alerts if a.kind == "feed" or a in graver or not graver
    )
    return " ".join(
        action
        for action in actions
        if not any(other != action and other.startswith(action) for other in actions)
    )

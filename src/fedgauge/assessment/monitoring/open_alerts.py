"""Which alerts are open. One stays so until a period's data could have raised it, and did not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.signals import Signal, Subject


@dataclass
class OpenSignals:
    """The alerts, or the notices, that stood after the last period."""

    standing: dict[Subject, Signal] = field(default_factory=dict)

    def update(
        self, period: str, raised: Iterable[Signal], stays_open: Callable[[Signal], bool]
    ) -> list[Signal]:
        """Those `raised` in this period, and the earlier ones that it does not close.

        A signal that goes on keeps its first period, unless a test has dated the change.
        """
        signals = []
        for signal in raised:
            earlier = signal if signal.is_change else self.standing.get(signal.subject, signal)
            signals.append(replace(signal, since=earlier.since, last_seen=period))
        subjects = {signal.subject for signal in signals}
        signals += [
            signal
            for subject, signal in self.standing.items()
            if subject not in subjects and stays_open(signal)
        ]
        self.standing = {signal.subject: signal for signal in signals}
        return signals


def is_met_again(signal: Signal, whole: Evaluation) -> bool:
    """Whether a period's scorecard shows that what an alert found short is now met."""
    message = signal.message
    if message.group:
        entries = [e for e in whole.scorecard if (e.topic, e.group) == ("group", message.group)]
    elif whole.verdict in ("suitable", "partly_suitable"):
        return True
    else:
        entries = [e for e in whole.scorecard if e.message.metric == message.metric and not e.group]
    return bool(entries) and all(entry.standing == "met" for entry in entries)

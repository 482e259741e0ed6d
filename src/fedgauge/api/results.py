"""Findings in the forms that the API documents: dicts, and the results table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.findings import Findings
from fedgauge.assessment.monitoring.signals import Signal
from fedgauge.assessment.request import Request
from fedgauge.estimators.results import results_table
from fedgauge.messages import Message
from fedgauge.metrics.registry import metrics_of
from fedgauge.records import Json

_FLAG_METRICS = {metric.name for metric in metrics_of(["flag"])}
_NOTES_BY_REASON = {
    "too_few_cases": ("too_small", "too small to judge"),
    "one_outcome": ("one_outcome", "every label is the same"),
}


def check_as_dict(check: Message) -> dict[str, Any]:
    """A data check's finding, with the keys that docs/api.md lists."""
    return {
        "kind": check.code,
        "severity": check.severity,
        "message": check.text,
        "columns": list(check.columns),
        "weight": check.weight,
        "files": list(check.files),
        "count": check.count,
        "unit": check.unit,
        "group": check.group,
        "accepted": check.accepted,
    }


def signal_as_dict(signal: Signal) -> dict[str, Any]:
    """An alert or a notice, with the keys that docs/monitor.md lists."""
    return {
        "kind": signal.kind,
        "code": signal.message.code,
        "column": signal.column,
        "metric": signal.message.metric,
        "since": signal.since,
        "message": signal.message.text,
        "action": signal.action,
    }


def table_of(findings: Findings, request: Request) -> pd.DataFrame:
    """The results table of docs/results.md. With subgroups, it has the column ``group``."""
    card = request.card
    shared = {"site": request.site_name, "seed": card.seed, "simulated": card.simulated}
    parts = [("", findings.whole), *((group.name, group) for group in findings.groups)]
    rows = [(name, row) for name, part in parts for row in rows_of(part, request.outcome.disease)]
    table = results_table(row | shared for _, row in rows)
    if request.groups:
        table["group"] = [name for name, _ in rows]
    return table


def rows_of(evaluation: Evaluation, disease: str | None) -> Iterator[Json]:
    """Yield an evaluation's rows. Their notes warn a reader who sees only the table."""
    notes = {}
    if evaluation.verdict == "check_data":
        notes["untrustworthy"] = "untrustworthy: the data checks found a problem"
    accepted = dict.fromkeys(check.code for check in evaluation.checks if check.accepted)
    if accepted:
        notes["accepted"] = f"the user overruled the check {', '.join(accepted)}"
    if evaluation.reasons[0].code in _NOTES_BY_REASON:
        code, text = _NOTES_BY_REASON[evaluation.reasons[0].code]
        notes[code] = text
    for estimate in evaluation.estimates:
        noted = estimate.noting(**notes)
        if disease is not None and estimate.metric in _FLAG_METRICS:
            noted = noted.noting(positive_class=f"the positive class is {disease}")
        truth = evaluation.truth.get(estimate.model, {}).get(estimate.metric)
        yield noted.row() | {"n": evaluation.n_patients, "truth": truth}

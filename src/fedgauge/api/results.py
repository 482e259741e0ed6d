"""Results in the forms that the API documents: dicts, and the results table."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.signals import Signal
from fedgauge.assessment.result import Result
from fedgauge.assessment.scorecard import Entry
from fedgauge.assessment.task import Task
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.messages import Message
from fedgauge.metrics.registry import metrics_of
from fedgauge.records import Json, plain

_FLAG_METRICS = {metric.name for metric in metrics_of(["flag"])}
_NOTES_BY_REASON = {
    "too_few_cases": ("too_small", "too small to judge"),
    "one_outcome": ("one_outcome", "every label is the same"),
    "short_follow_up": ("too_small", "too few were followed until the horizon"),
}


def check_as_dict(check: Message) -> dict[str, Any]:
    """What a data check found, with the keys that docs/api.md lists."""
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
        "group": signal.message.group or None,
        "since": signal.since,
        "last_seen": signal.last_seen,
        "message": signal.message.text,
        "action": signal.action,
    }


def table_of(result: Result) -> pd.DataFrame:
    """The results table of docs/results.md, with ``group`` and ``finding`` where needed."""
    return table_from(table_rows(result))


def table_from(rows: Sequence[Json]) -> pd.DataFrame:
    """Make one table of the `table_rows` of any number of results."""
    added = [name for name in ("group", "finding") if name in rows[0]]
    return results_table(rows).assign(**{name: [row[name] for row in rows] for name in added})


def table_rows(result: Result) -> list[Json]:
    """The rows of `table_of`."""
    task = result.task
    card = task.card
    shared = {
        "site": task.site_name,
        "seed": card.seed if task.release else None,
        "simulated": card.simulated,
    }
    if task.model:
        shared["model"] = task.model
    if task.outcome.finding:
        shared["finding"] = task.outcome.finding
    rows = []
    for name, part in [("", result.whole), *((group.name, group) for group in result.groups)]:
        for row in rows_of(part, task.outcome.disease):
            # Without a release, `auto` has nothing to add to a measured value.
            is_idle = row["estimator"] == "auto" and part.best[row["metric"]].estimator != "auto"
            if not (task.model and is_idle):
                rows.append(row | shared | ({"group": name} if task.groups else {}))
    return rows


def thresholds_of(evaluation: Evaluation, task: Task) -> list[Json]:
    """The table of thresholds, as a dict for each row."""
    rows = plain(evaluation.details.thresholds) if evaluation.details else []
    finding = {"finding": task.outcome.finding} if task.outcome.finding else {}
    return [{"model": task.model or GLOBAL} | row | finding for row in rows]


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
        if disease not in (None, "1") and estimate.metric in _FLAG_METRICS:
            noted = noted.noting(positive_class=f"the positive class is {disease}")
        truth = evaluation.truth.get(estimate.model, {}).get(estimate.metric)
        yield noted.row() | {"n": evaluation.n_patients, "truth": truth}


def entry_as_dict(entry: Entry) -> dict[str, str]:
    """An entry of the scorecard, with the keys that docs/api.md lists."""
    return {
        "topic": entry.topic,
        "group": entry.group,
        "model": entry.model,
        "standing": entry.standing,
        "message": entry.message.text,
    }


def account_of(parts: Sequence[tuple[Task, Evaluation]]) -> list[Json]:
    """What became of the rows, for each model or finding."""
    return [{"model": task.name} | plain(fate) for task, found in parts for fate in found.flow]

"""Judging a period together with the ones before it, when it is too small to decide alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedgauge.assessment.cohorts import cohort_of
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.periods import Period
from fedgauge.assessment.part import part_of
from fedgauge.assessment.result import assess_part
from fedgauge.assessment.scorecard import Entry
from fedgauge.assessment.task import Task
from fedgauge.messages import Message

WINDOWS = (4, 12)
"""The numbers of periods that are tried in turn. Each is one more look, so there are only two."""


def pooled(task: Task, alone: Evaluation, recent: Sequence[Period]) -> Evaluation:
    """A period's figures `alone`, with the verdict of the fewest `recent` periods that decide.

    `recent` are sound and ripe, and end with this period. Earlier periods cannot pass one whose
    own figures miss a minimum.
    """
    found = alone
    for size in sorted({min(size, len(recent)) for size in WINDOWS} - {0, 1}):
        if found.verdict not in ("collect_cases", "collect_labels"):
            break
        periods = recent[-size:]
        name = f"{periods[0].name} to {periods[-1].name}"
        part = part_of(task, np.sort(np.concatenate([period.rows for period in periods])))
        whole = assess_part(task, part, cohort_of(task, name, part, task.prior), {}).whole
        is_pass = whole.verdict in ("suitable", "partly_suitable")
        if whole.verdict == "check_data" or not whole.is_measured:
            break
        if is_pass and alone.can_be_judged and not _meets_minimums(task, alone):
            break
        text = f"This period is too small to decide alone, so {name} are judged together."
        note = Message("pooled", text)
        found = replace(
            alone,
            verdict=whole.verdict,
            reasons=[*whole.reasons, note],
            scorecard=[*whole.scorecard, Entry("data", "unknown", note)],
            failure_z=whole.failure_z,
        )
    return found


def _meets_minimums(task: Task, found: Evaluation) -> bool:
    return all(wanted.holds(found.best[name].estimate) for name, wanted in task.minimums.items())

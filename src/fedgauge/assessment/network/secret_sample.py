"""Hiding each patient by using a secret random sample, where stand-in outcomes cannot serve.

Stand-ins keep only how the outcome depends on one score. A verdict may need more: the times of an
early warning, the number of a patient's scores, the order of events, or several classes.
"""

from collections.abc import Sequence

import numpy as np

from fedgauge.assessment.part import Part, part_of
from fedgauge.assessment.task import Task
from fedgauge.disclosure.budget import Budget
from fedgauge.scores import RiskScores

SHARE_SAMPLED = 0.4
"""A patient who is left out can only be guessed at, so no guess is right more often than
0.4 + 0.6 / 2 = 70% of the time, whatever is worked out from the sample."""


def needs_sample(task: Task) -> bool:
    """Whether the task's verdict needs more than stand-in outcomes can show."""
    return (
        task.outcome.needs_outcomes
        or task.outcome.positive_class is None
        or task.plan.per_patient not in (None, "first")
        or any(wanted.metric.needs == "follow_up" for wanted in task.minimums.values())
    )


def secret_sample(parts: Sequence[tuple[Task, Part]], budget: Budget) -> list[tuple[Task, Part]]:
    """Keep the same few patients for every finding. The same rows always give the same sample."""
    task, part = parts[0]
    patients = part.all_patients
    scores = task.scores
    heights = (
        scores.raw if isinstance(scores, RiskScores) else scores.logits(len(scores.preds) - 1)[:, 0]
    )
    # Patients are put in an order that does not depend on that of the rows.
    traits = [patients.totals(heights[part.counted])]
    traits += [patients.totals(each.all_labels.classes + 2.0) for _, each in parts]
    rng = budget.generator(*(trait * traits[0] for trait in traits), *traits)
    is_kept = np.zeros(patients.count, dtype=bool)
    is_kept[rng.permutation(np.lexsort(traits))[: int(SHARE_SAMPLED * patients.count)]] = True
    rows = part.counted[is_kept if patients.numbers is None else is_kept[patients.numbers]]
    return [(task, part_of(task, rows, within=part)) for task, part in parts]

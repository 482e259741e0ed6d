"""Taking some of a task's cases as a cohort: a whole file, a subgroup or a period."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.checks.relations import WEAKENED
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.flow import Fate, fates_of, fates_of_stays
from fedgauge.assessment.part import Part
from fedgauge.assessment.selection import outputs_differ, outputs_of
from fedgauge.assessment.task import Task
from fedgauge.estimators.combined import Unscored
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.risk.sketch import are_reused
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.target import Target
from fedgauge.inputs.cases import per_patient
from fedgauge.messages import Message
from fedgauge.metrics.registry import AUC
from fedgauge.outcomes.base import Labels
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import RiskScores, Scores


def release_evidence(task: Task) -> Mapping[str, Measurement]:
    """What this site's labels showed when the release was recalibrated on them."""
    summary = task.summary
    if not (isinstance(summary, RiskSummary) and summary.recalibration):
        return {}
    if task.plan.per_patient != task.card.per_patient:
        return {}
    evidence = summary.recalibration.evidence
    if task.stated_threshold is None:
        return evidence
    return {name: measured for name, measured in evidence.items() if name == AUC.name}


def judged(task: Task, part: Part, prior: FloatArray | None) -> tuple[Target, Labels, IntArray]:
    """The cases to judge, with their labels and rows: all, or one for each patient."""
    target, places = _target(task, part.rows, part.patients, prior)
    if places is None:
        return target, part.labels, part.rows
    return target, part.labels.cases(places), part.rows[places]


def target_of(task: Task, rows: IntArray) -> Target:
    """The cases to judge among these rows, without any label or data check."""
    return _target(task, rows, task.cases.patients_among(rows), None)[0]


def _target(
    task: Task, rows: IntArray, patients: Patients, prior: FloatArray | None
) -> tuple[Target, IntArray | None]:
    scores = task.scores if len(rows) == task.scores.n else task.scores.cases(rows)
    target = Target(task.outcome, scores, patients, prior, task.card.min_cell)
    rule = task.plan.per_patient
    if rule is None or not len(rows):
        return target, None
    decisions = task.outcome.decisions(scores, target.main_index)
    if isinstance(scores, RiskScores):
        heights = scores.raw
    else:
        probabilities = scores.probabilities(target.main_index)
        heights = probabilities.max(axis=1) if decisions.risk is None else decisions.risk
    times = None if task.score_times is None else task.score_times[rows]
    places = per_patient.representatives(rule, patients, heights, times)
    combined = per_patient.combined_scores(rule, scores, patients, places, decisions.flagged)
    return replace(target, scores=combined, patients=Patients(len(places))), places


def checked_places(task: Task, part: Part) -> IntArray | None:
    """The positions of the rows to compare with the release, if it describes only such rows.

    A release of each patient's highest score knows nothing of their other scores.
    """
    rule = task.card.per_patient
    is_of_chosen_rows = isinstance(task.summary, RiskSummary) and rule in ("first", "last", "max")
    if not is_of_chosen_rows or rule != task.plan.per_patient:
        return None
    return _target(task, part.rows, part.patients, None)[1]


def cohort_of(
    task: Task, name: str, part: Part, prior: FloatArray | None, use_labels: bool = True
) -> Cohort:
    """Run the data checks on a part, and decide which of its labels may be used."""
    target, labels, rows = judged(task, part, prior)
    use_labels = use_labels and part.label_status in ("all", "partial", "audit")
    label_checks = _about_labels(task, part, target, labels, rows) if use_labels else []
    reused = [check for check in label_checks if check.code == "labels_reused"]
    row_labels = part.labels
    reused_labels = labels if reused and labels.are_for_all else None
    use_labels = use_labels and not reused
    if not use_labels:
        labels = Labels.unknown(len(rows))
        row_labels = Labels.unknown(len(part.rows))

    places = checked_places(task, part)
    data = part.data if places is None else part.data.subset(places)
    classes = row_labels.classes if places is None else row_labels.classes[places]
    checks = [*part.left_out, *(data.run(classes) if len(rows) else [])]
    checks += [*_about_repeats(task, part.all_patients), *label_checks, *task.site_cautions()]
    checks = overruled(checks, task.plan.accept)
    doubts = [check for check in checks if check.code == WEAKENED]
    unscored, keys = _unscored(task, part, rows, use_labels)
    return Cohort(
        name=name,
        target=target,
        labels=labels,
        checks=checks,
        objections=[*task.objections(), *reused, *doubts],
        reused_labels=reused_labels,
        unscored=unscored,
        keys=keys,
        is_said_to_be_random=task.plan.labels_are_random and part.label_status == "audit",
        unit=task.unit,
        flow=_flow(task, part, use_labels),
    )


def _unscored(
    task: Task, part: Part, scored: IntArray, use_labels: bool
) -> tuple[Unscored | None, IntArray]:
    """The cases without a score, and the keys of the `scored` cases and of these.

    Where each patient is judged once, a patient has no score only if none of their rows has.
    """
    patients = task.cases.patients
    places = np.flatnonzero(~part.is_scored)
    if task.plan.per_patient:
        places = places[~np.isin(patients[part.counted[places]], patients[scored])]
        places = places[np.unique(patients[part.counted[places]], return_index=True)[1]]
    rows = np.concatenate([scored, part.counted[places]])
    keys = patients[rows] if task.plan.per_patient else rows
    if not len(places):
        return None, keys
    labels = part.all_labels.cases(places) if use_labels else Labels.unknown(len(places))
    return Unscored(labels, task.cases.patients_among(rows)), keys


def _flow(task: Task, part: Part, use_labels: bool) -> list[Fate]:
    if task.cases.stays is not None:
        return fates_of_stays(task.cases.stays.cases(part.counted), use_labels)
    labels = part.all_labels
    why = "they have no label, so the figures for them are estimates"
    if not use_labels and labels.known.any():
        labels = Labels.unknown(len(part.counted))
        why = "their outcomes were not used, so the figures for them are estimates"
    numbers = part.all_patients.numbers
    patients = np.arange(len(part.counted)) if numbers is None else numbers
    flow = fates_of(patients, part.is_scored, labels, why)
    if n_without_id := len(part.given_rows) - len(part.counted):
        flow.insert(0, Fate(fate="no_id", n_rows=n_without_id, reason="they have no id"))
    return flow


def _about_labels(
    task: Task, part: Part, target: Target, labels: Labels, rows: IntArray
) -> list[Message]:
    if _are_reused(task, target.scores, labels, rows):
        text = (
            "This release was fitted on these patients, or on many of them, so their labels are no "
            "test of it and were not used. Assess it on other patients."
        )
        return [Message("labels_reused", text, "caution")]
    is_said_to_be_random = part.label_status == "audit" and labels.inclusion is None
    if is_said_to_be_random and task.plan.labels_are_random:
        first_rows = per_patient.representatives("first", target.patients, np.empty(0))
        if outputs_differ(outputs_of(task, rows[first_rows]), labels.known[first_rows]):
            text = (
                "The labelled patients' scores differ from the others', so they are not a simple "
                "random sample, and would mislead."
            )
            return [Message("unlabelled", text, "problem")]
    return []


def _are_reused(task: Task, scores: Scores, labels: Labels, rows: IntArray) -> bool:
    """Whether the release was fitted, or recalibrated, on these patients.

    A recalibrated release's fingerprint covers only its labelled patients, so it is compared with
    the labelled rows.
    """
    summary = task.summary
    if not (isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)):
        return False
    values = scores.covariates.values
    if are_reused(summary.fitted_on, values, rows):
        return True
    known = labels.known
    sketches = summary.recalibration.sketches if summary.recalibration else []
    return bool(sketches) and are_reused(sketches, values[known], rows[known])


def _about_repeats(task: Task, patients: Patients) -> list[Message]:
    if not patients.repeat:
        return []
    counts = f"{patients.n_cases:,} {task.cases.row_unit} are of {patients.count:,} patients"
    if column := task.cases.patient_column:
        counts += f', by the column "{column}"'
    if rule := task.plan.per_patient:
        text = f"The {counts}. Each patient is judged on their {per_patient.WORDING[rule]}."
        if rule in ("first", "last") and task.score_times is None:
            text += " The rows are taken to be in order of time, since no column gives it."
        return [Message("repeated", text)]
    return [Message("repeated", f"The {counts}. Sample sizes and intervals count patients.")]

"""Taking some of a task's cases as a cohort: a whole file, a subgroup or a period."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.checks.relations import WEAKENED
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.label_status import LabelledShare, labelled_share, outputs_differ
from fedgauge.assessment.part import Part, usable
from fedgauge.assessment.task import Task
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


def part_of(task: Task, rows: IntArray, within: Part | None = None) -> Part:
    """Take some `rows`. If they are `within` an audited part, they keep its draw."""
    given_rows = rows
    rows, data, left_out = usable(task.checks, rows, len(task.cases))
    patients = task.cases.patients_among(rows)
    labels = task.labels if len(rows) == len(task.cases) else task.labels.cases(rows)
    if task.plan.per_patient and len(rows):
        labels = task.outcome.labels_of_patients(labels, patients)

    if within is not None and within.label_status == "audit" and labels.known.any():
        drawn = within.labels.cases(np.searchsorted(within.rows, rows))
        share = LabelledShare("audit", inclusion=drawn.inclusion)
    else:
        share = labelled_share(labels, rows, task.design, task.plan.labels_are_random)
    if share.status == "not_random" and task.outcome.is_one_of_several:
        return _labelled_part(task, rows, labels, left_out)
    if not labels.are_complete:
        labels = replace(labels, inclusion=share.inclusion)
    return Part(given_rows, rows, data, left_out, share.status, share.lacking, labels, patients)


def _labelled_part(task: Task, rows: IntArray, labels: Labels, left_out: list[Message]) -> Part:
    """A finding that is labelled for only some cases is judged on those, if they are typical."""
    known = labels.known
    text = f"Left out {(~known).sum():,} cases that have no label for this finding."
    lost = Message("unlabelled", text, "caution", count=int((~known).sum()), unit="rows")
    if outputs_differ(outputs_of(task, rows), known):
        text += " Their scores differ from the others', so the labelled cases are not typical."
        lost = replace(lost, text=text, severity="problem")
    return replace(part_of(task, rows[known]), left_out=[*left_out, lost])


def outputs_of(task: Task, rows: IntArray) -> FloatArray:
    """The main model's outputs on some rows, of shape (n_rows, n_outputs)."""
    scores = task.scores
    if isinstance(scores, RiskScores):
        return scores.log_odds[rows, None]
    if not scores.has_logits:
        return np.eye(scores.classes)[scores.preds[-1, rows]]
    return scores.probabilities(len(scores.preds) - 1)[rows]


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
    places = per_patient.representatives(rule, patients, heights)
    combined = per_patient.combined_scores(rule, scores, patients, places, decisions.flagged)
    return replace(target, scores=combined, patients=Patients(len(places))), places


def cohort_of(
    task: Task, name: str, part: Part, prior: FloatArray | None, use_labels: bool = True
) -> Cohort:
    """Run the data checks on a part, and decide which of its labels may be used."""
    target, labels, rows = judged(task, part, prior)
    use_labels = use_labels and part.label_status in ("all", "audit")
    label_checks = _about_labels(task, part, target, labels, rows) if use_labels else []
    reused = [check for check in label_checks if check.code == "labels_reused"]
    row_labels = part.labels
    reused_labels = labels if reused and labels.are_complete else None
    if reused or not use_labels:
        labels = Labels.unknown(len(rows))
        row_labels = Labels.unknown(len(part.rows))

    checks = [*part.left_out, *(part.data.run(row_labels.classes) if len(rows) else [])]
    checks += [*_about_repeats(task, part.patients), *label_checks, *task.site_cautions()]
    checks = overruled(checks, task.plan.accept)
    doubts = [check for check in checks if check.code == WEAKENED]
    return Cohort(
        name=name,
        target=target,
        labels=labels,
        checks=checks,
        objections=[*task.objections(), *reused, *doubts],
        reused_labels=reused_labels,
    )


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
    if part.lacking_labels:
        text = (
            f"{part.lacking_labels} cases that should have a label have none. If they differ from "
            "the rest, the result is biased."
        )
        return [Message("labels", text, "caution")]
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
    counts = f"{patients.n_cases:,} cases are of {patients.count:,} patients"
    if column := task.cases.patient_column:
        counts += f', by the column "{column}"'
    if rule := task.plan.per_patient:
        text = f"The {counts}. Each patient is judged on their {per_patient.WORDING[rule]}."
        return [Message("repeated", text)]
    return [Message("repeated", f"The {counts}. Sample sizes and intervals count patients.")]

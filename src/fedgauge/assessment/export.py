"""A site's export with the model's scores, from which any part can be taken as a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedgauge.assessment.audit_draw import LabelStatus, label_status
from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.request import Request
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.registry import Source
from fedgauge.estimators.risk.sketch import are_reused
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.target import Target
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.messages import Message
from fedgauge.metrics.registry import AUC
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import RiskScores, Scores


@dataclass(frozen=True)
class Part:
    """Some rows of an export, checked as if they were a file of their own.

    Attributes
    ----------
    rows : ndarray of int
        Those of them that the model can be used on.
    data : DataChecks
        The data checks of those rows.
    left_out : list of Message
        Why the others were left out.
    label_status : str
        Which of the rows have a label.
    lacking_labels : int
        How many should have one, and have none.
    """

    rows: IntArray
    data: DataChecks
    left_out: list[Message]
    label_status: LabelStatus
    lacking_labels: int


def part_of(request: Request, data: DataChecks, rows: IntArray, is_sampled: bool = False) -> Part:
    """Take some `rows` of the export whose checks are `data`.

    `is_sampled` says that the labels of a larger part, and so of this one, are a random sample.
    """
    if len(rows) < len(request.cases):
        data = data.subset(rows)
    usable, left_out = data.usable_rows()
    if len(usable) < len(rows):
        rows = rows[usable]
        data = data.subset(usable)
    in_sheet = None if request.sheet is None else request.sheet.ids.iloc[rows]
    status, lacking = label_status(request.cases.ids.iloc[rows], request.labels[rows], in_sheet)
    if status == "not_random" and (is_sampled or request.options.labels_are_random):
        status = "audit"
    return Part(rows, data, left_out, status, lacking)


@dataclass(frozen=True)
class ScoredExport:
    """A request, with the model's scores on every one of its cases, and the release's summary."""

    request: Request
    data: DataChecks
    scores: Scores
    summary: RiskSummary | ClassSummary

    @cached_property
    def source(self) -> Source:
        """What the estimators may know from other sites."""
        if isinstance(self.summary, ClassSummary):
            return self.summary
        cases = self.request.cases
        assert isinstance(cases, TableCases)
        lacks_a_column = np.isnan(cases.encoded.features).all(axis=0).any()
        has_predictors = not (self.summary.score_column and lacks_a_column)
        site = self.request.options.site
        return self.summary.source_for(site, cases.schema.input_names, has_predictors)

    @property
    def release_evidence(self) -> Mapping[str, Measurement]:
        """What this site's labels showed when the release was recalibrated on them."""
        summary = self.summary
        if not (isinstance(summary, RiskSummary) and summary.recalibration):
            return {}
        evidence = summary.recalibration.evidence
        if self.request.options.threshold is None:
            return evidence
        return {name: own for name, own in evidence.items() if name == AUC.name}

    def cohort(
        self, name: str, part: Part, prior: FloatArray | None, use_labels: bool = True
    ) -> Cohort:
        """Run the data checks on a part, and decide which of its labels may be used."""
        request = self.request
        rows = part.rows
        scores = self.scores if len(rows) == self.scores.n else self.scores.cases(rows)
        patients = request.cases.patients_among(rows)
        labels = request.labels[rows]

        label_checks = []
        if not use_labels or part.label_status in ("none", "not_random"):
            labels = np.full(len(rows), UNLABELLED)
        elif self._are_reused(scores, labels, rows):
            labels = np.full(len(rows), UNLABELLED)
            text = (
                "This release was fitted on these patients, or on many of them, so their labels "
                "are no test of it and were not used. Assess it on other patients."
            )
            label_checks.append(Message("labels_reused", text, "caution"))
        elif part.lacking_labels:
            text = (
                f"{part.lacking_labels} cases that should have a label have none. If they differ "
                "from the rest, the result is biased."
            )
            label_checks.append(Message("labels", text, "caution"))

        checks = [*part.left_out, *(part.data.run(labels) if len(rows) else [])]
        checks += [*self._about_repeats(patients), *label_checks, *request.site_cautions()]
        objections = [Message(code, text) for code, text in request.card.objections]
        objections += [check for check in label_checks if check.code == "labels_reused"]
        return Cohort(
            name=name,
            target=Target(request.outcome, scores, patients, prior, request.card.min_cell),
            labels=labels,
            checks=overruled(checks, request.options.accept, self.data.kinds),
            objections=objections,
        )

    def _are_reused(self, scores: Scores, labels: IntArray, rows: IntArray) -> bool:
        """The source's patients all had a label. A recalibration knows only those that had one."""
        summary = self.summary
        if not (isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)):
            return False
        values = scores.covariates.values
        if are_reused(summary.fitted_on, values, rows):
            return True
        known = labels >= 0
        sketches = summary.recalibration.sketches if summary.recalibration else []
        return bool(sketches) and are_reused(sketches, values[known], rows[known])

    def _about_repeats(self, patients: Patients) -> list[Message]:
        if not patients.repeat:
            return []
        cases = self.request.cases
        counts = f"{patients.n_cases:,} cases are of {patients.count:,} patients"
        if isinstance(cases, TableCases) and not cases.has_ids:
            text = (
                f"Rows that are exact copies were taken as one patient, so the {counts}. If they "
                "are different patients, name the column of their ids with --id-column."
            )
            return [Message("repeated", text, "caution")]
        return [Message("repeated", f"The {counts}. Sample sizes and intervals count patients.")]

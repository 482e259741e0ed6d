"""A site's export with the model's scores, from which any part can be taken as a cohort."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment import audit_design
from fedgauge.assessment.audit_draw import Draw, LabelStatus
from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.checks.relations import WEAKENED
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.label_status import LabelledShare, labelled_share, outputs_differ
from fedgauge.assessment.part import Part, usable
from fedgauge.assessment.request import Request
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.registry import Source
from fedgauge.estimators.risk.sketch import are_reused
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.target import Target
from fedgauge.inputs.cases import per_patient
from fedgauge.inputs.cases.rows import RowCases
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.messages import Message
from fedgauge.metrics.minimums import parse_minimum
from fedgauge.metrics.registry import AUC
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ClassScores, RiskScores, Scores


@dataclass(frozen=True)
class ScoredExport:
    """A request, with the model's scores on every one of its cases, and the release's summary."""

    request: Request
    data: DataChecks
    scores: Scores
    summary: RiskSummary | ClassSummary | NoSource

    @cached_property
    def source(self) -> Source:
        """What the estimators may know from other sites."""
        if isinstance(self.summary, NoSource):
            return self.summary
        if isinstance(self.summary, ClassSummary):
            assert isinstance(self.scores, ClassScores)
            return self.summary.for_scores(self.scores)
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
        if self.request.options.per_patient != self.request.card.per_patient:
            return {}
        evidence = summary.recalibration.evidence
        if self.request.options.threshold is None:
            return evidence
        return {name: own for name, own in evidence.items() if name == AUC.name}

    def part(self, rows: IntArray, within: Part | None = None) -> Part:
        """Take some `rows`. If they are `within` an audited part, they keep its draw."""
        request = self.request
        given_rows = rows
        rows, data, left_out = usable(self.data, rows, len(request.cases))
        patients = request.cases.patients_among(rows)
        labels = request.labels if len(rows) == len(request.cases) else request.labels.cases(rows)
        if request.options.per_patient and labels.times is None and len(rows):
            positive = request.outcome.positive if isinstance(request.outcome, Binary) else None
            labels = Labels(per_patient.patient_labels(labels.classes, patients, positive))

        if within is not None and within.label_status == "audit" and labels.known.any():
            drawn = within.labels.cases(np.searchsorted(within.rows, rows))
            share = LabelledShare("audit", inclusion=drawn.inclusion)
        else:
            share = self._labelled_share(rows, labels, patients)
        if share.status == "not_random" and request.options.finding:
            return self._labelled_part(rows, labels, left_out)
        if not labels.are_complete:
            labels = replace(labels, inclusion=share.inclusion)
        return Part(given_rows, rows, data, left_out, share.status, share.lacking, labels, patients)

    def _labelled_share(self, rows: IntArray, labels: Labels, patients: Patients) -> LabelledShare:
        request = self.request
        if labels.are_complete or not labels.known.any():
            status: LabelStatus = "all" if labels.are_complete else "none"
            return LabelledShare(status, int((~labels.known).sum()) if labels.are_complete else 0)
        ids = request.cases.ids.iloc[rows]
        sheet = request.sheet
        in_sheet = None if sheet is None else (sheet.ids.iloc[rows], sheet.codes.iloc[rows])

        def designed() -> Iterator[Draw]:
            """For the minimums at hand, and for the release's own."""
            defaults = parse_minimum(request.card.minimum, request.outcome.metrics)
            for minimums in (request.minimums, defaults):
                export = replace(self, request=replace(request, minimums=minimums))
                weights = export.design_weights(rows, patients)
                if weights is not None:
                    yield Draw.of(ids, weights)

        share = labelled_share(labels, ids, in_sheet, designed())
        if share.status == "not_random" and request.options.labels_are_random:
            return replace(share, status="audit")
        return share

    def _labelled_part(self, rows: IntArray, labels: Labels, left_out: list[Message]) -> Part:
        """A finding that is labelled for only some cases is judged on those, if typical."""
        known = labels.known
        text = f"Left out {(~known).sum():,} cases that have no label for this finding."
        lost = Message("unlabelled", text, "caution", count=int((~known).sum()), unit="rows")
        if outputs_differ(self.outputs(rows), known):
            text += " Their scores differ from the others', so the labelled cases are not typical."
            lost = replace(lost, text=text, severity="problem")
        part = self.part(rows[known])
        return replace(part, left_out=[*left_out, lost])

    def design_weights(self, rows: IntArray, patients: Patients) -> FloatArray | None:
        """The weight of each of these usable rows in an audit, or None if all are equal."""
        request = self.request
        metrics = [wanted.metric for wanted in request.minimums.values()]
        if not (len(rows) and audit_design.helps(metrics)):
            return None
        target, _ = self._target(rows, patients, None)
        scores = target.scores
        decisions = target.outcome.decisions(scores, target.main_index)
        if isinstance(scores, RiskScores):
            chance = scores.calibrated_risk
        elif scores.has_logits:
            chance = scores.probabilities(target.main_index)[:, 1]
        else:
            return None
        weights = audit_design.design_weights(decisions, chance, metrics)
        if request.options.per_patient and patients.numbers is not None:
            return weights[patients.numbers]
        return weights

    def outputs(self, rows: IntArray) -> FloatArray:
        """The main model's outputs on some rows, of shape (n_rows, n_outputs)."""
        scores = self.scores
        if isinstance(scores, RiskScores):
            return scores.log_odds[rows, None]
        if not scores.has_logits:
            return np.eye(scores.classes)[scores.preds[-1, rows]]
        return scores.probabilities(len(scores.preds) - 1)[rows]

    def judged(self, part: Part, prior: FloatArray | None) -> tuple[Target, Labels, IntArray]:
        """The cases to judge, with their labels and rows: all, or one for each patient."""
        target, places = self._target(part.rows, part.patients, prior)
        if places is None:
            return target, part.labels, part.rows
        return target, part.labels.cases(places), part.rows[places]

    def target_of(self, rows: IntArray) -> Target:
        """The cases to judge among these rows, without any label or data check."""
        return self._target(rows, self.request.cases.patients_among(rows), None)[0]

    def _target(
        self, rows: IntArray, patients: Patients, prior: FloatArray | None
    ) -> tuple[Target, IntArray | None]:
        request = self.request
        scores = self.scores if len(rows) == self.scores.n else self.scores.cases(rows)
        target = Target(request.outcome, scores, patients, prior, request.card.min_cell)
        rule = request.options.per_patient
        if rule is None or not len(rows):
            return target, None
        decisions = request.outcome.decisions(scores, target.main_index)
        if isinstance(scores, RiskScores):
            heights = scores.raw
        else:
            probabilities = scores.probabilities(target.main_index)
            heights = probabilities.max(axis=1) if decisions.risk is None else decisions.risk
        places = per_patient.representatives(rule, patients, heights)
        combined = per_patient.combined_scores(rule, scores, patients, places, decisions.flagged)
        return replace(target, scores=combined, patients=Patients(len(places))), places

    def cohort(
        self, name: str, part: Part, prior: FloatArray | None, use_labels: bool = True
    ) -> Cohort:
        """Run the data checks on a part, and decide which of its labels may be used."""
        request = self.request
        target, labels, rows = self.judged(part, prior)
        use_labels = use_labels and part.label_status in ("all", "audit")
        label_checks = self._about_labels(part, target, labels, rows) if use_labels else []
        reused = [check for check in label_checks if check.code == "labels_reused"]
        row_labels = part.labels
        reused_labels = labels if reused and labels.are_complete else None
        if reused or not use_labels:
            labels = Labels.unknown(len(rows))
            row_labels = Labels.unknown(len(part.rows))

        checks = [*part.left_out, *(part.data.run(row_labels.classes) if len(rows) else [])]
        checks += [*self._about_repeats(part.patients), *label_checks, *request.site_cautions()]
        checks = overruled(checks, request.options.accept)
        doubts = [check for check in checks if check.code == WEAKENED]
        return Cohort(
            name=name,
            target=target,
            labels=labels,
            checks=checks,
            objections=[*request.objections(), *reused, *doubts],
            reused_labels=reused_labels,
        )

    def _about_labels(
        self, part: Part, target: Target, labels: Labels, rows: IntArray
    ) -> list[Message]:
        if self._are_reused(target.scores, labels, rows):
            text = (
                "This release was fitted on these patients, or on many of them, so their labels "
                "are no test of it and were not used. Assess it on other patients."
            )
            return [Message("labels_reused", text, "caution")]
        is_said_to_be_random = part.label_status == "audit" and labels.inclusion is None
        if is_said_to_be_random and self.request.options.labels_are_random:
            first_rows = per_patient.representatives("first", target.patients, np.empty(0))
            if outputs_differ(self.outputs(rows[first_rows]), labels.known[first_rows]):
                text = (
                    "The labelled patients' scores differ from the others', so they are not a "
                    "simple random sample, and would mislead."
                )
                return [Message("unlabelled", text, "problem")]
        if part.lacking_labels:
            text = (
                f"{part.lacking_labels} cases that should have a label have none. If they differ "
                "from the rest, the result is biased."
            )
            return [Message("labels", text, "caution")]
        return []

    def _are_reused(self, scores: Scores, labels: Labels, rows: IntArray) -> bool:
        """The source's patients all had a label. A recalibration knows only those that had one."""
        summary = self.summary
        if not (isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)):
            return False
        values = scores.covariates.values
        if are_reused(summary.fitted_on, values, rows):
            return True
        known = labels.known
        sketches = summary.recalibration.sketches if summary.recalibration else []
        return bool(sketches) and are_reused(sketches, values[known], rows[known])

    def _about_repeats(self, patients: Patients) -> list[Message]:
        if not patients.repeat:
            return []
        cases = self.request.cases
        counts = f"{patients.n_cases:,} cases are of {patients.count:,} patients"
        rule = self.request.options.per_patient
        if rule:
            text = f"The {counts}. Each patient is judged on their {per_patient.WORDING[rule]}."
            return [Message("repeated", text)]
        if isinstance(cases, RowCases) and not cases.has_ids and cases.images is None:
            text = (
                "Rows that are exact copies, or that share a record number or a name, were taken "
                f"as one patient, so the {counts}. If they are different patients, name the "
                "column of their ids with --id-column."
            )
            return [Message("repeated", text, "caution")]
        return [Message("repeated", f"The {counts}. Sample sizes and intervals count patients.")]

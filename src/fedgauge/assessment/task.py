"""The task: a plan, a model and a site's cases, resolved once and checked against each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from fedgauge.assessment.audit.blind_labels import changes_after_seeing
from fedgauge.assessment.audit.design import Design
from fedgauge.assessment.audit.matching import design_in_export, labels_from_sheet
from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.choice import checks_for
from fedgauge.assessment.checks.overruling import overruled, require_accepted_columns
from fedgauge.assessment.criteria import minimum_of, prior_of
from fedgauge.assessment.groups import by_patient, groups_by
from fedgauge.assessment.sites import require_one_scale, with_patients_by_site
from fedgauge.assessment.stay_checks import StayChecks
from fedgauge.errors import InputError, listing, suggestion
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.registry import Source
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.source import RiskSource, RiskSummary
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.outcome_columns import TableOutcomes
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.cases.stays import by_stay
from fedgauge.inputs.cases.times import read_score_times
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Requirement, parse_minimum
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.outcomes.registry import outcome_of
from fedgauge.patients import Patients
from fedgauge.plans.options import Plan
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.release.folder import Release
from fedgauge.release.model_card import ModelCard
from fedgauge.release.predictor import Predictor
from fedgauge.scores import ClassScores, Scores
from fedgauge.suggestions.questions import (
    ask_about_events,
    ask_about_ids,
    ask_about_numbered_labels,
)

_ROWS_ASKED_ABOUT = 100_000  # an even sample of this size shows what is wrong with the ids


@dataclass(frozen=True)
class Task:
    """One model, or one finding of a model, with the cases and the criteria to judge it by.

    Attributes
    ----------
    release : Release or None
        None for a table of scores or a predictions file.
    card : ModelCard
        That of the model or finding. Without a release, it is a stand-in that knows no site.
    model : str or None
        The score's column or prefix, where there is no release.
    minimums : dict
        The requirements, by the name of their metric.
    prior : ndarray of shape (n_classes,) or None
        The stated class distribution.
    groups : dict
        The rows of each subgroup, by COLUMN=VALUE.
    labels : Labels
        The outcomes in the export or in an audit sheet. They are unknown until they are read.
    design : Design or None
        How the audit sheet was drawn, if the labels are from one.
    checks : DataChecks
        Those of all the cases.
    run_model : callable
        Gives the scores. The model runs on the first call, after the options have been checked.
    has_sheet : bool
        Whether the labels are from an audit sheet, and not from the export.
    score_times : ndarray of shape (n_cases,) or None
        The hours that put each patient's rows in order, if a column gives them.
    """

    plan: Plan
    release: Release | None
    card: ModelCard
    model: str | None
    predictor: Predictor
    cases: Cases
    outputs: ModelOutputs
    outcome: OutcomeType
    minimums: dict[str, Requirement]
    prior: FloatArray | None
    groups: dict[str, IntArray]
    labels: Labels
    design: Design | None
    checks: DataChecks
    run_model: Callable[[], Scores]
    has_sheet: bool = False
    score_times: FloatArray | None = None

    @classmethod
    def of(
        cls,
        plan: Plan,
        predictor: Predictor,
        cases: Cases,
        outputs: ModelOutputs,
        card: ModelCard,
        *,
        release: Release | None = None,
        model: str | None = None,
        names: Sequence[str] = (),
    ) -> Self:
        """Resolve a task. `names` are those of all the models or findings that are judged."""
        outcome = outcome_of(outputs, plan)
        if plan.site_column:
            cases = with_patients_by_site(cases, plan.site_column)
            if not (release or plan.score_scale):
                require_one_scale(cases, plan.site_column)
        stated = minimum_of(plan, outputs.finding or model, names)
        minimums = parse_minimum(stated or card.minimum or outcome.default_minimum, outcome.metrics)
        for wanted in minimums.values():
            if not outputs.has_threshold and wanted.metric.uses_threshold:
                raise InputError(
                    f"A minimum for {wanted.metric.name} needs the score at which patients are "
                    "flagged. Give it with --threshold."
                )
        classes = outputs.findings or outputs.class_names
        if plan.classes and sorted(plan.classes) != sorted(classes):
            raise InputError(
                f"--classes names {listing(plan.classes)}, but the model has {listing(classes)}. "
                "List just those."
            )
        has_patients = cases.patient_column or cases.images or plan.one_row_per_patient
        if plan.per_patient and not has_patients:
            raise InputError(
                f"{cases.name}: to judge one score for each patient, name the column of their ids "
                "with --id-column."
            )
        require_accepted_columns(plan.accept, cases)
        cases, checks, times = _in_time(cases, predictor, outcome, plan)
        groups: dict[str, IntArray] = {}
        for column in plan.group_by:
            by_row = groups_by(cases.table, column, plan.date_format)
            groups |= by_patient(by_row, cases.patients, plan.per_patient, times)
        return cls(
            plan=plan,
            release=release,
            card=card,
            model=model,
            predictor=predictor,
            cases=cases,
            outputs=outputs,
            outcome=outcome,
            minimums=minimums,
            prior=prior_of(plan, outcome),
            groups=groups,
            labels=Labels.unknown(len(cases)),
            design=None,
            checks=checks,
            run_model=cache(partial(predictor.scores, cases)),
            score_times=times,
        )

    def columns_of(self, table: Table) -> TableOutcomes:
        """An export or a sheet, as the outcome type reads it."""
        plan = self.plan
        coding = self.predictor.coding.with_labels(plan.positive_label, plan.negative_label)
        return TableOutcomes(table, coding, plan.classes)

    def is_declared(self, column: str) -> bool:
        """Whether the user named this column for the outcome."""
        stated = (getattr(self.plan, name) for name in self.outcome.options)
        return any(isinstance(value, str) and value == column for value in stated)

    def _read_labels(self, columns: TableOutcomes, names: list[str]) -> Labels:
        """Read the outcomes, and ask if they could mean something else."""
        given = self.cases.scores if columns.table is self.cases.table else None
        for name in names:
            if given and columns.table.find(name) in given.columns:
                raise InputError(
                    f'{columns.source}: the column "{name}" cannot be both the score and the '
                    "outcome. Name another column for one of them."
                )
        labels = self.outcome.read_labels(columns, names)
        ask_about_numbered_labels(
            columns.table,
            names[-1],
            self.outputs.class_names,
            bool(self.plan.classes),
            labels,
            given,
        )
        if given and not columns.is_coded:
            again = self.columns_of(columns.table)  # which keeps the account from repeating
            if follow_up := self.outcome.reversible_events(again, names):
                ask_about_events(columns.table, names[-1], *follow_up, given.values[:, 0])
        return labels

    def with_export_labels(self) -> Self:
        """The task with the outcomes that came with the cases, if any did."""
        cases = self.cases
        names = self.outcome.export_columns
        if any(map(cases.table.find, names)) or any(map(self.is_declared, names)):
            columns = self.columns_of(cases.table)
            labels = self._read_labels(columns, names)
            cases = replace(cases, account=(*cases.account, *columns.account))
            return replace(self, cases=cases, labels=labels, design=design_in_export(cases))
        if cases.are_images and cases.images is not None:
            return replace(self, labels=cases.images.labels(self.outcome.positive_class))
        return self

    def with_sheet(self, sheet: Data, periods: Sequence[IntArray] = ()) -> Self:
        """The task with an audit sheet's labels. `periods` are their rows, if it has any."""
        self.require_outcomes_not_needed("--labels")
        account = list(self.cases.account)

        def read_labels(table: Table) -> tuple[Labels, BoolArray]:
            pairs = zip(self.outcome.export_columns, self.outcome.sheet_columns, strict=True)
            names = [
                in_export
                if table.find(in_export) and (self.is_declared(in_export) or not table.find(usual))
                else usual
                for in_export, usual in pairs
            ]
            labels = self._read_labels(self.columns_of(table), names)
            is_filled = (table.text(names[-1]) != "").to_numpy()
            if not (labels.known.any() or self.outcome.is_one_of_several):
                fault = "has no outcome that is known" if is_filled.any() else "is empty"
                raise InputError(
                    f'{table.source}: column "{names[-1]}" {fault}. Fill in the labels first.'
                )
            account.extend(changes_after_seeing(table, names[-1]))
            return labels, is_filled

        labels, design = labels_from_sheet(self.cases, sheet, self.plan, read_labels, periods)
        cases = replace(self.cases, account=tuple(account))
        return replace(self, cases=cases, labels=labels, design=design, has_sheet=True)

    def require_outcomes_not_needed(self, action: str) -> None:
        """Refuse an `action`, such as an audit, if only the export's outcomes can judge."""
        if self.outcome.needs_outcomes:
            raise InputError(
                f"{action} is not for {self.outcome.description}, which is judged on every "
                "patient's outcome in the export. Use fedgauge validate, assess or monitor on that."
            )

    @property
    def scores(self) -> Scores:
        """The model's scores on every case."""
        return self.run_model()

    @property
    def summary(self) -> RiskSummary | ClassSummary | NoSource:
        """The release's aggregates of its source data."""
        return self.predictor.summary

    @cached_property
    def source(self) -> Source:
        """What the estimators may know from other sites."""
        summary = self.summary
        if isinstance(summary, NoSource):
            return summary
        if isinstance(summary, ClassSummary):
            assert isinstance(self.scores, ClassScores)
            return summary.for_scores(self.scores)
        return self.source_from(summary)

    def source_from(self, summary: RiskSummary) -> RiskSource:
        """What the estimators may know of a risk model, if its release had this `summary`."""
        assert self.cases.schema is not None
        values = self.cases.values
        lacks_a_column = np.isnan(values[:, np.isnan(values[:1]).all(axis=0)]).all(axis=0).any()
        has_predictors = not (summary.score_column and lacks_a_column)
        return summary.source_for(self.plan.site, self.cases.schema.input_names, has_predictors)

    @property
    def site_name(self) -> str:
        """The name that the user gave the site, or else that of the file."""
        return self.plan.site or self.cases.name

    @property
    def name(self) -> str:
        """The name of the finding or the score column that is judged, or else that of the model."""
        return self.outcome.finding or self.model or GLOBAL

    @cached_property
    def unit(self) -> str:
        """What the figures count: patients, or the rows or images if a patient has several."""
        cases = self.cases
        if self.plan.per_patient:
            return "patients"
        return cases.row_unit if Patients.of(cases.patients).repeat else cases.unit

    @property
    def stated_threshold(self) -> float | None:
        """The threshold that the user chose, if they chose one."""
        return self.outputs.threshold if self.outputs.threshold_is_stated else None

    def about_file(self) -> list[Message]:
        """What the reader left out or reinterpreted. This belongs to no subgroup or period."""
        return overruled([*self.cases.account, *self.checks.unreadable()], self.plan.accept)

    def objections(self) -> list[Message]:
        """The reasons why the release cannot vouch for the model, whatever the cases are like."""
        found = [Message(code, text) for code, text in self.card.objections]
        if self.card.sites and self.plan.per_patient != self.card.per_patient:
            text = "The model was not validated on scores that were combined in this way."
            found.append(Message("other_unit_of_analysis", text))
        return found

    def site_cautions(self) -> list[Message]:
        """Say how the release relates to the site that the user named."""
        site = self.plan.site
        known = {record.name: record for record in self.card.sites}
        if site in known and known[site].federated:
            text = (
                f'"{site}" helped to train this model. If these cases were among its data, the '
                "results flatter it."
            )
        elif site in known and self.card.from_scores:
            text = (
                f'"{site}" is among the validation sites. The estimates rest on the other sites, '
                "but its labels may have helped to set the threshold."
            )
        elif site and site not in known and site.casefold() in map(str.casefold, known):
            hint = suggestion(site, known)
            text = f'The release knows no site "{site}", so no labels were left out.{hint}'
        else:
            return []
        return [Message("site", text, "caution")]


def _in_time(
    cases: Cases, predictor: Predictor, outcome: OutcomeType, plan: Plan
) -> tuple[Cases, DataChecks, FloatArray | None]:
    """The cases as the outcome type takes them, their checks, and the times of their scores."""
    if layout := outcome.stay_layout:
        if cases.patient_column:
            some = cases.table.rows(np.arange(0, len(cases), len(cases) // _ROWS_ASKED_ABOUT + 1))
            ask_about_ids(some, cases.patient_column, is_declared=bool(plan.id_column))
        cases = by_stay(cases, layout, plan)
        assert cases.scores is not None and cases.stays is not None
        return cases, StayChecks(cases.scores.columns[0], cases.stays), None
    times = None
    if plan.score_time_column and plan.per_patient:
        is_scored = cases.scores.is_scored if cases.scores else np.ones(len(cases), dtype=bool)
        times = read_score_times(cases.table, plan.score_time_column, is_scored, plan).hours
    return cases, checks_for(cases, predictor.summary), times

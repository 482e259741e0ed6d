"""A user's request, checked against their cases before any model runs."""

from dataclasses import dataclass
from typing import Self

from fedgauge.assessment.audit_sheet import SheetLabels, labels_from_sheet
from fedgauge.assessment.groups import groups_by
from fedgauge.assessment.options import Options
from fedgauge.errors import InputError, suggestion
from fedgauge.estimators.results import GLOBAL
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.rows import RowCases
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Requirement, parse_minimum
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.records import FloatArray, IntArray
from fedgauge.release.model_card import ModelCard


@dataclass(frozen=True)
class Request:
    """What is to be assessed, and against what.

    Attributes
    ----------
    minimums : dict
        The requirements, by the name of their metric.
    prior : ndarray of shape (n_classes,) or None
        The stated class distribution.
    groups : dict
        The rows of each subgroup, by COLUMN=VALUE.
    sheet : SheetLabels or None
        The labels of an audit sheet, which take the place of those in the data.
    """

    card: ModelCard
    cases: Cases
    options: Options
    outcome: OutcomeType
    minimums: dict[str, Requirement]
    prior: FloatArray | None
    groups: dict[str, IntArray]
    sheet: SheetLabels | None

    @classmethod
    def of(
        cls,
        card: ModelCard,
        cases: Cases,
        outcome: OutcomeType,
        options: Options,
        sheet: Data | None,
    ) -> Self:
        """Read and check everything that the user gave besides the release and the data."""
        wanted = card.minimum if options.minimum is None else options.minimum
        if options.score_column and not card.from_scores:
            raise InputError("This release holds its own model, so it takes no --score-column.")
        minimums = parse_minimum(wanted, outcome.metrics)
        if options.per_patient and isinstance(cases, RowCases) and not cases.has_ids:
            raise InputError(
                f"{cases.name}: to judge one score for each patient, name the column of their ids "
                "with --id-column."
            )
        prior = options.prior(cases.class_names, cases.positive)
        if prior is not None and card.track == "ehr" and not 0 < prior[1] < 1:
            raise InputError(
                "The class prior leaves only one outcome, so there is nothing to tell apart."
            )
        groups: dict[str, IntArray] = {}
        for column in options.group_by:
            groups |= groups_by(cases.table, column)
        labels = None
        if sheet is not None:
            labels = labels_from_sheet(cases, sheet, options)
        return cls(card, cases, options, outcome, minimums, prior, groups, labels)

    @property
    def site_name(self) -> str:
        """The name that the user gave the site, or else that of the file."""
        return self.options.site or self.cases.name

    @property
    def name(self) -> str:
        """The name of the finding or the score column that is judged, or else that of the model."""
        return self.options.finding or self.options.model or GLOBAL

    @property
    def labels(self) -> Labels:
        """The outcomes in the sheet or, without one, in the data."""
        return self.cases.labels if self.sheet is None else self.sheet.labels

    def objections(self) -> list[Message]:
        """The reasons why the release cannot vouch for the model, whatever the cases are like."""
        found = [Message(code, text) for code, text in self.card.objections]
        if self.card.sites and self.options.per_patient != self.card.per_patient:
            text = "The model was not validated on scores that were combined in this way."
            found.append(Message("other_unit_of_analysis", text))
        return found

    def site_cautions(self) -> list[Message]:
        """Say how the release relates to the site that the user named."""
        site = self.options.site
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

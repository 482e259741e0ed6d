"""A hospital's export of patients, read against the schema of a risk model."""

from dataclasses import replace

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.inputs.account import Account
from fedgauge.inputs.cases.base import Data, Roles
from fedgauge.inputs.cases.rows import Export, RowCases
from fedgauge.inputs.tables.follow_up import EVENT, TIME, Horizon
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.survival import Survival
from fedgauge.records import FloatArray


class TableCases(RowCases):
    """The rows of an export, for a model that gives each a risk.

    Attributes
    ----------
    encoded : Encoded
        The rows as the model's inputs.
    horizon : Horizon or None
        For a time-to-event outcome. The schema's outcome is then the event.
    is_scored : bool
        Whether the first of the schema's columns is a model's score.
    """

    def __init__(
        self,
        export: Export,
        schema: TableSchema,
        roles: Roles,
        horizon: Horizon | None = None,
        is_scored: bool = False,
    ) -> None:
        table = export.table
        if roles.positive_class is not None:
            raise InputError("A positive class is for images. A table's release knows its outcome.")
        self.encoded = encode(table, schema, checked_later=True)
        super().__init__(
            export, roles.id_column or (schema.id_column and table.find(schema.id_column))
        )
        self.schema = schema
        self.is_scored = is_scored
        self.class_names = ["0", "1"]
        self.positive = "1"
        self.horizon = _stated(horizon, roles)
        self._outcome = schema.outcome.with_labels(roles.positive_label, roles.negative_label)

        named = roles.label_column if horizon is None else roles.event_column
        if named and not roles.finding:
            table.column(named, "the outcome")
        self.label_name = named or schema.outcome.column
        self.labels = Labels.unknown(len(table))
        if roles.read_labels:
            self.labels, account = self._labels_with_account(table, self.label_name)
            self.account += account

    @property
    def inputs(self) -> FloatArray:
        return self.encoded.features

    @property
    def identifying_inputs(self) -> FloatArray:
        return self.inputs[:, :1] if self.is_scored else self.inputs

    @property
    def given_scores(self) -> FloatArray:
        """If `is_scored`, each row's score as the export has it, or NaN."""
        return np.asarray(self.table.codes(self.schema.columns[0].name), dtype=np.float64)

    @property
    def sheet_columns(self) -> list[str]:
        return super().sheet_columns if self.horizon is None else [TIME, EVENT]

    def read_labels(self, table: Table, column: str) -> Labels:
        return self._labels_with_account(table, column)[0]

    def _labels_with_account(self, table: Table, column: str) -> tuple[Labels, Account]:
        outcome = self._outcome.model_copy(update={"column": column})
        labels, account = self._read(table, outcome)
        if (outcome.positive or outcome.negative) and table.find(column) and not labels.known.any():
            # A sheet or an export may hold 1 and 0 in place of the stated labels.
            return self._read(table, Outcome(column=column))
        return labels, account

    def _read(self, table: Table, outcome: Outcome) -> tuple[Labels, Account]:
        horizon = self.horizon
        if horizon is None:
            classes, account = outcome.read_with_account(table, LABEL_FLAGS)
            return Labels(classes), account
        if table is not self.table and not table.find(horizon.column):  # a sheet's own name for it
            horizon = horizon.model_copy(update={"column": TIME})
        return horizon.read(table, outcome)


def _stated(horizon: Horizon | None, roles: Roles) -> Horizon | None:
    """The model's horizon, with the export's own name for the time column."""
    if horizon is None:
        roles.refuse_follow_up()
        return None
    if roles.horizon not in (None, horizon.time):
        raise InputError(
            f"--horizon is {roles.horizon:g}, but this release is for a horizon of "
            f"{horizon.time:g}. Leave --horizon out, or make a release for the other horizon."
        )
    if roles.label_column:
        raise InputError(
            "A time-to-event outcome has no --label-column. Use --time-column and --event-column."
        )
    return horizon.model_copy(update={"column": roles.time_column or horizon.column})


def risk_outcome(
    cases: TableCases, roles: Roles, threshold_is_stated: bool, gives_risk: bool = True
) -> Binary:
    """The outcome type of a risk model's cases: time-to-event if they have a horizon."""
    per_patient = roles.per_patient is not None
    if cases.horizon is None:
        return Binary(threshold_is_stated, gives_risk=gives_risk, per_patient=per_patient)
    if roles.per_patient in ("max", "mean"):
        raise InputError(
            "A follow-up time runs from one score, so with a horizon --per-patient must be first "
            "or last."
        )
    return Survival(
        threshold_is_stated,
        gives_risk=gives_risk,
        per_patient=per_patient,
        horizon=cases.horizon.time,
        timing=cases.horizon.timing,
    )


def read_export(
    data: Data | Export,
    names: list[str],
    id_column: str | None,
    roles: Roles,
    with_images: bool = False,
) -> Export:
    """Read a table of patients, which must have at least one of the columns in `names`."""
    roles = replace(roles, id_column=roles.id_column or id_column)
    export = Export.read(data, names, roles, with_images)
    table = export.table
    if not any(map(table.find, names)):
        raise InputError(
            f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its own are "
            f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant for "
            f"this release.{table.encoding_hint}"
        )
    return export

"""data_prep for tables: agree on a schema, and have each site encode and split its rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fedgauge.disclosure.cells import cases_per_cell, coded_event_share, is_mixed, may_give_outcomes
from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, listing
from fedgauge.federation.ehr.patients import declared_patients
from fedgauge.federation.messages import Empty
from fedgauge.federation.preparation import Prepared, PrepareRequest, enrol, prepare_sites
from fedgauge.federation.site import Hello, HelloRequest, Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.cells import name_key, numbers
from fedgauge.inputs.tables.column_summary import ColumnSummary, describe_column, identifies_people
from fedgauge.inputs.tables.leakage import may_be_follow_up
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.inputs.tables.table import Table
from fedgauge.inputs.tables.value_account import limit_counts, limit_notices
from fedgauge.messages import Message
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.plans.options import Plan
from fedgauge.records import IntArray, Json, Record


def data_prep(task: Task) -> Json:
    """Choose the federation, agree on the schema, and have every site prepare its rows."""
    roster = enrol(task, hello)
    if task.study.leave_one_site_out and len(roster.federation) < 2:
        raise InputError('"leave_one_site_out" needs two sites or more in the federation.')
    described = task.sites.ask(describe, roster.federation, Empty())
    schema, warnings = agree_schema(
        {s: reply.columns for s, reply in described.items()}, task.study
    )
    prepared = prepare_sites(task, prepare, roster, schema)
    for site, reply in prepared.items():
        if reply.absent_columns:
            text = f'Site "{site}" lacks {listing(reply.absent_columns)}; taken as missing.'
            warnings.append(Message("absent_columns", text))
        if unused := reply.rows["unused"]:
            text = f'Site "{site}": {unused} rows have no usable outcome, and are left out.'
            warnings.append(Message("no_outcome", text))
    warnings += limit_notices(reply.at_limit for reply in prepared.values())
    events = sum(reply.training_events for reply in prepared.values())
    n_training = sum(reply.rows["training"] for reply in prepared.values())
    if not 0 < events < n_training:
        raise InputError(
            f"There are too few events to train on: all the federation's {n_training:,} training "
            'rows have the same outcome. Check "label_column", or add sites ("federation_size").'
        )
    censoring = _censoring_cautions(described.values(), task.study)
    by_site = {site: prepared[site].training_events for site in roster.federation}
    optional = {
        "training_events": by_site if task.study.leave_one_site_out else None,
        "objections": [(w.code, w.text) for w in warnings if w.code == "outcome_leakage"],
        "cautions": [w.text for w in warnings if w.code == "column_left_out"] + censoring,
    }
    return {
        "roster": roster,
        "schema": schema,
        "splits": [{"site": site, **reply.rows} for site, reply in prepared.items()],
        "base_score": events / n_training,
        "warnings": [warning.text for warning in warnings] + censoring,
    } | {name: found for name, found in optional.items() if found}


def _censoring_cautions(replies: Iterable["Columns"], study: Study) -> list[str]:
    """Say that censoring is ignored, if a column that is not used may be the follow-up time."""
    excluded = [n for n in study.exclude_columns if may_be_follow_up(n, study.label_column)]
    names = [*excluded, *(name for reply in replies for name in reply.follow_up)]
    if not names:
        return []
    return [
        f'The column "{names[0]}" may be the length of follow-up, and the study does not use it. '
        f'If follow-up differs between patients, the outcome "{study.label_column}" counts those '
        "who were censored as having no event. The risks are then for no fixed period and may be "
        "too low, and every figure may be biased. Define the outcome at a fixed time instead."
    ]


@at_site("query")
def hello(site: Site, request: HelloRequest) -> Hello:
    """Introduce the site, with its counts if they are asked for and may be given."""
    if not request.details:
        return site.hello()
    table, patients = _table_and_patients(site, site.study.id_column)
    if patients.count < site.min_cell:
        return site.hello()
    labels = Outcome.of(site.study).read(table)
    counts: dict[str, float] = {"n": patients.count}
    if (labelled := patients.count_with(labels != UNLABELLED)) >= site.min_cell:
        counts["labelled"] = labelled
        if may_give_outcomes(labels, patients, site.min_cell):
            events = patients.count_with(labels == 1)
            if is_mixed(events, labelled - events, site.min_cell):
                counts["events"] = events
    if names := [name for name in _predictors(site, table, strict=False) if table.find(name)]:
        cells = (numbers(table.column(name)) for name in names)
        counts["missing"] = float(np.mean([(np.isnan(v) & ~text).mean() for v, text in cells]))
    return site.hello(**counts)


def _table_and_patients(site: Site, id_column: str | None) -> tuple[Table, Patients]:
    """The site's table, without its own id column, which decides who its patients are."""
    table = site.store.table()
    site_id_column = site.store.info.id_column
    # Only the data's owner may say that a repeated "patient_id" does not name a patient.
    owner = site.study if site.is_local else site.store.info
    patients = declared_patients(table, site_id_column or id_column, owner.one_row_per_patient)
    return _without(table, [site_id_column] if site_id_column else []), patients


def _without(table: Table, names: list[str]) -> Table:
    return replace(table, cells=table.cells.drop(columns=[table.require(name) for name in names]))


def _holds_codes(site: Site, name: str) -> bool:
    """Only the data's owner may say that values which look like record numbers are harmless."""
    listed = site.study.categorical_columns if site.is_local else site.store.info.allowed_columns
    return name_key(name) in map(name_key, listed)


def _predictors(site: Site, table: Table, strict: bool = True) -> list[str]:
    """A column that the study excludes may be one that this site's operator has kept back."""
    study = site.study
    if site.store.info.id_column or site.store.info.allowed_columns:
        excluded = [name for name in study.exclude_columns if table.find(name)]
        study = study.model_copy(update={"exclude_columns": excluded})
    return predictor_names(table, study, strict)


def predictor_names(table: Table, study: Study, strict: bool = True) -> list[str]:
    """List the columns to predict from. If `strict`, those that the study names must exist."""
    roles = [study.site_column, study.label_column, *filter(None, [study.id_column])]
    if strict:
        for name in study.exclude_columns:
            table.require(name, 'named in "exclude_columns"')
        for name in study.predictors or []:
            table.column(name, 'named in "predictors"')
            if name_key(name) in map(name_key, roles):
                raise InputError(f'"predictors" names "{name}", which is the site, outcome or id.')
    if not (study.id_column or study.one_row_per_patient or study.predictors):
        roles += filter(None, [patient_column(table, Plan())])
    left_out = {name_key(name) for name in (*roles, *study.exclude_columns)}
    names = study.predictors or list(table.cells.columns)
    return list({name_key(n): n for n in names if name_key(n) not in left_out}.values())


@declares("The names of the columns.")
class Columns(Record):
    """A site's summary of each column, by its name."""

    columns: dict[str, ColumnSummary]
    follow_up: list[str] = []  # the other columns whose names suggest the length of follow-up


@at_site("query")
def describe(site: Site, request: Empty) -> Columns:
    """Summarise the columns that could be predictors."""
    site.require_trainer()
    table, patients = _table_and_patients(site, site.study.id_column)
    site.require_enough(patients)
    labels = Outcome.of(site.study).read(table)
    categorical = set(map(name_key, site.study.categorical_columns))
    columns = {
        name: describe_column(
            table.column(name),
            labels,
            patients,
            site.min_cell,
            is_categorical=name_key(name) in categorical,
            holds_codes=_holds_codes(site, name),
            table=table.cells,
        )
        for name in _predictors(site, table)
    }
    used = {name_key(name) for name in (*columns, site.study.label_column)}
    unused = [name for name in table.cells.columns if name_key(name) not in used]
    follow_up = [name for name in unused if may_be_follow_up(name, site.study.label_column)]
    return Columns(columns=columns, follow_up=follow_up)


@at_site("query")
def prepare(site: Site, request: PrepareRequest[TableSchema]) -> Prepared:
    """Encode and split the site's rows, and store them for the later steps."""
    schema = request.agreed
    table, patients = _table_and_patients(site, schema.id_column)
    if schema.id_column and request.federates and not site.store.info.id_column:
        table.require(schema.id_column, 'named in "id_column"')
    identifying = [
        name
        for name in filter(table.find, (column.name for column in schema.columns))
        if identifies_people(
            table.column(name), patients, site.min_cell, _holds_codes(site, name), table.cells
        )
    ]
    table = _without(table, identifying)
    encoded = encode(table, schema)
    labels = schema.outcome.read(table)
    numbered = np.arange(len(table)) if patients.numbers is None else patients.numbers
    split = site.split(labels, numbered, request.federates)
    arrays = {"features": encoded.features, "labels": labels, "split": split, "patients": numbered}
    site.store.write_prepared(site.key, arrays, {"schema": schema})
    return Prepared.of(
        split,
        training_events=_training_events(labels, split, patients, site.min_cell),
        absent_columns=encoded.absent,
        at_limit=limit_counts(table, schema, cases_per_cell(patients, site.min_cell)),
    )


def _training_events(labels: IntArray, split: IntArray, patients: Patients, min_cell: int) -> float:
    """The events in the training rows, or an estimate if subtraction would expose another split."""
    parts = [split == part for part in (Split.TRAINING, Split.VALIDATION, Split.TEST)]
    training = parts[0]
    if not training.any():
        return 0
    if all(
        may_give_outcomes(labels[rows], patients.cases(rows), min_cell)
        for rows in parts
        if rows.any()
    ):
        return int(labels[training].sum())
    known = labels != UNLABELLED
    return float(training.sum() * coded_event_share(labels[known], patients.cases(known), min_cell))

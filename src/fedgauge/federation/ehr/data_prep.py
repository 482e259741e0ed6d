"""data_prep for tables: agree on a schema, and have each site encode and split its rows."""

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.federation.messages import Empty
from fedgauge.federation.preparation import Prepared, PrepareRequest, enrol, prepare_sites
from fedgauge.federation.site import Hello, HelloRequest, Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.cases.copies import patients_from_copies
from fedgauge.inputs.cases.rows import patient_numbers
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.cells import name_key, numbers
from fedgauge.inputs.tables.column_summary import ColumnSummary, describe_column
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.inputs.tables.table import Table
from fedgauge.inputs.tables.value_account import limit_counts, limit_notices
from fedgauge.messages import Message
from fedgauge.parameters import Study
from fedgauge.records import IntArray, Json, Record


def data_prep(task: Task) -> Json:
    roster = enrol(task)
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
    objections = [(own.code, own.text) for own in warnings if own.code == "outcome_leakage"]
    return {
        "roster": roster,
        "schema": schema,
        "splits": [{"site": site, **reply.rows} for site, reply in prepared.items()],
        "base_score": events / sum(reply.rows["training"] for reply in prepared.values()),
        "warnings": [warning.text for warning in warnings],
    } | ({"objections": objections} if objections else {})


@at_site("query")
def hello(site: Site, request: HelloRequest) -> Hello:
    if not request.details or site.store.info.n < site.min_cell:
        return site.hello()
    table = site.store.table()
    labels = Outcome.of(site.study).read(table)
    counts: dict[str, float] = {"n": len(table)}
    if (labelled := int((labels != UNLABELLED).sum())) >= site.min_cell:
        counts |= {"labelled": labelled, "events": int((labels == 1).sum())}
    if names := [n for n in predictor_names(table, site.study, strict=False) if table.find(n)]:
        cells = (numbers(table.column(name)) for name in names)
        counts["missing"] = float(np.mean([(np.isnan(v) & ~text).mean() for v, text in cells]))
    return site.hello(**counts)


def predictor_names(table: Table, study: Study, strict: bool = True) -> list[str]:
    roles = [study.site_column, study.label_column, *filter(None, [study.id_column])]
    if strict:
        for name in study.exclude_columns:
            table.require(name, 'named in "exclude_columns"')
        for name in study.predictors or []:
            table.column(name, 'named in "predictors"')
            if name_key(name) in map(name_key, roles):
                raise InputError(f'"predictors" names "{name}", which is the site, outcome or id.')
    left_out = {name_key(name) for name in (*roles, *study.exclude_columns)}
    names = study.predictors or list(table.cells.columns)
    return list({name_key(n): n for n in names if name_key(n) not in left_out}.values())


class Columns(Record):
    columns: dict[str, ColumnSummary]


@at_site("query")
def describe(site: Site, request: Empty) -> Columns:
    site.require_trainer()
    table, study = site.store.table(), site.study
    labels, named = Outcome.of(study).read(table), set(map(name_key, study.categorical_columns))
    columns = {
        name: describe_column(table.column(name), labels, site.min_cell, name_key(name) in named)
        for name in predictor_names(table, study)
    }
    return Columns(columns=columns)


@at_site("query")
def prepare(site: Site, request: PrepareRequest[TableSchema]) -> Prepared:
    schema, table = request.agreed, site.store.table()
    encoded, labels = encode(table, schema), schema.outcome.read(table)
    patients = _patients(table, schema, request.federates)
    split = site.split(labels, patients, request.federates)
    trained_on = labels[split == Split.TRAINING]
    if request.federates and trained_on.min() == trained_on.max():
        raise InputError(
            f"All its training rows have the outcome {trained_on[0]}, and a model needs both. "
            'List the sites that should train in "federation".'
        )
    arrays = {"features": encoded.features, "labels": labels, "split": split, "patients": patients}
    site.store.write_prepared(site.key, arrays, {"schema": schema})
    events = int(trained_on.sum())
    at_limit = limit_counts(table, schema, site.min_cell)
    return Prepared.of(
        split, training_events=events, absent_columns=encoded.absent, at_limit=at_limit
    )


def _patients(table: Table, schema: TableSchema, federates: bool) -> IntArray:
    """A number for each patient, so that one patient's rows stay in one split."""
    if schema.id_column and (federates or table.find(schema.id_column)):
        return patient_numbers(table.text(schema.id_column, 'named in "id_column"'))
    copies = patients_from_copies(table.cells).numbers
    return np.arange(len(table)) if copies is None else copies

"""A site's steps in data_prep: introduce the table, describe its columns, and encode it."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.messages import Parcel
from fedgauge.federation.site import Node
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.cells import name_key, numbers
from fedgauge.inputs.tables.column_summary import describe_column
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters import Study
from fedgauge.records import IntArray


def hello(node: Node, request: Parcel) -> Parcel:
    card = node.store.card
    counts: dict[str, float] = {}
    if request["details"] and card.n >= node.min_cell:
        table = node.store.table()
        labels = Outcome.of(node.study).read(table)
        counts["n"] = card.n
        if (labelled := int((labels != UNLABELLED).sum())) >= node.min_cell:
            counts |= {"labelled": labelled, "events": int((labels == 1).sum())}
        names = [n for n in predictor_names(table, node.study, strict=False) if table.find(n)]
        if names:
            cells = (numbers(table.column(name)) for name in names)
            empty = [(np.isnan(values) & ~text).mean() for values, text in cells]
            counts["missing"] = float(np.mean(empty))
    return node.hello(counts)


def predictor_names(table: Table, study: Study, strict: bool = True) -> list[str]:
    roles = [study.site_column, study.label_column, *filter(None, [study.id_column])]
    if strict:
        for name in study.exclude_columns:
            table.column(name, 'named in "exclude_columns"')
        for name in study.predictors or []:
            table.column(name, 'named in "predictors"')
            if name_key(name) in map(name_key, roles):
                raise InputError(f'"predictors" names "{name}", which is the site, outcome or id.')
    left_out = {name_key(name) for name in (*roles, *study.exclude_columns)}
    names = study.predictors or list(table.cells.columns)
    return list({name_key(n): n for n in names if name_key(n) not in left_out}.values())


def describe(node: Node, request: Parcel) -> Parcel:
    node.require_trainer()
    table, study = node.store.table(), node.study
    labels, named = Outcome.of(study).read(table), set(map(name_key, study.categorical_columns))
    columns = {
        name: describe_column(table.column(name), labels, node.min_cell, name_key(name) in named)
        for name in predictor_names(table, study)
    }
    return Parcel({"columns": columns})


def prepare(node: Node, request: Parcel) -> Parcel:
    schema, table = TableSchema(**request["schema"]), node.store.table()
    encoded, labels = encode(table, schema), schema.outcome.read(table)
    patients = _patients(table, schema, request["federates"])
    split = node.split(labels, patients, request["federates"])
    trained_on = labels[split == Split.TRAINING]
    if request["federates"] and trained_on.min() == trained_on.max():
        raise InputError(
            f"All its training rows have the outcome {trained_on[0]}, and a model needs both. "
            'List the sites that should train in "federation".'
        )
    arrays = {"features": encoded.features, "labels": labels, "split": split, "patients": patients}
    node.store.write_prepared(node.key, arrays, {"schema": schema})
    rows = {part.name.lower(): int((split == part).sum()) for part in Split}
    return Parcel(
        {"rows": rows, "training_events": int(trained_on.sum()), "absent": encoded.absent}
    )


def _patients(table: Table, schema: TableSchema, needed: bool) -> IntArray:
    """A number for each patient, so that one patient's rows stay in one split."""
    own = np.arange(len(table))
    if schema.id_column is None or not needed:
        return own
    ids = table.text(schema.id_column, 'named in "id_column"')
    return np.where(ids == "", own, len(table) + ids.factorize()[0])

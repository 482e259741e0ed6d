"""Reading a table by a codebook, as a private study does.

Each cell is read by itself, and no cell is an error. Otherwise one patient's row could change how
the others are read, or show itself in a message.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fedgauge.disclosure.gate import let_out
from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import cell_key, name_key, numbers
from fedgauge.inputs.tables.outcomes import NO, YES, Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters.codebook import CodebookEntry
from fedgauge.parameters.study import Study
from fedgauge.records import FloatArray, IntArray


def codebook_schema(study: Study) -> TableSchema:
    """Return the study's predictors, with their ranges and categories and no figure of any data."""
    entries = {name_key(entry.name): entry for entry in study.privacy.entries}
    if len(entries) < len(study.privacy.entries):
        raise InputError('"privacy.codebook" lists a column twice, in two spellings. Keep one.')
    for name in study.predictors or []:
        if name_key(name) not in entries:
            hint = suggestion(name, entries)
            raise InputError(f'"predictors" names "{name}", which the codebook lacks.{hint}')
    keys = dict.fromkeys(map(name_key, study.predictors or entries))
    keys = {key: None for key in keys if key not in map(name_key, study.exclude_columns)}
    for role in filter(None, (study.site_column, study.label_column, study.id_column)):
        if name_key(role) in keys:
            raise InputError(f'The codebook lists "{role}", which is the site, outcome or id.')
    if not keys:
        raise InputError('"exclude_columns" leaves none of the codebook\'s columns.')
    columns = [_column(entries[key]) for key in keys]
    schema = TableSchema(columns=columns, outcome=Outcome.of(study), id_column=study.id_column)
    return let_out(schema, study.min_cell)


def _column(entry: CodebookEntry) -> Column:
    if entry.low is not None and entry.high is not None:
        return Column(name=entry.name, kind="number", missing=0, low=entry.low, high=entry.high)
    keys = [cell_key(category) for category in entry.categories]
    for category, key in zip(entry.categories, keys, strict=True):
        if key is None or keys.count(key) > 1:
            how = "an empty cell" if key is None else "another of them"
            raise InputError(
                f'In the codebook, the category "{category}" of "{entry.name}" is read in the same '
                f"way as {how}. Leave it out, or give it another name there and in the data."
            )
    return Column(name=entry.name, kind="category", missing=0, categories=sorted(map(str, keys)))


def read_predictors(table: Table, schema: TableSchema) -> FloatArray:
    """Encode the rows as `schema.encode` does, but with text among numbers read as missing."""
    if absent := [column.name for column in schema.columns if not table.find(column.name)]:
        raise InputError(
            f"The table has no column {listing(absent)}, which the codebook lists. Add it, empty "
            "if it was not recorded, or take it out of the codebook."
        )
    return np.column_stack([_inputs(table, column) for column in schema.columns])


def _inputs(table: Table, column: Column) -> FloatArray:
    if column.kind == "number":
        values, _ = numbers(table.cells[table.require(column.name)], measured=True)
        return values.astype(np.float32)[:, None]
    places = {key: place for place, key in enumerate(column.categories)}

    def place_of(keys: Sequence[str]) -> float:
        return next((places[key] for key in keys if key in places), -1)

    found = _by_cell(table, column.name, place_of)[:, None]
    return np.where(np.isnan(found), np.nan, found == np.arange(column.width)).astype(np.float32)


def read_labels(table: Table, outcome: Outcome) -> IntArray:
    """Return 1, 0 or `UNLABELLED`. If one outcome's labels are stated, any other is the other."""
    if not table.find(outcome.column):
        return np.full(len(table), UNLABELLED)
    positive, negative = (_keys(labels) for labels in (outcome.positive, outcome.negative))
    if not (positive or negative):
        positive, negative = YES, NO
    otherwise = UNLABELLED if positive and negative else int(not positive)

    def label_of(keys: Sequence[str]) -> float:
        return 1 if positive & set(keys) else 0 if negative & set(keys) else otherwise

    return np.nan_to_num(_by_cell(table, outcome.column, label_of), nan=UNLABELLED).astype(np.int64)


def _keys(labels: list[str] | None) -> set[str]:
    keys = set(filter(None, map(cell_key, labels or [])))
    return keys.union(*(synonyms for synonyms in (YES, NO) if keys & synonyms))


def _by_cell(table: Table, name: str, meaning: Callable[[Sequence[str]], float]) -> FloatArray:
    """Each cell's `meaning`, from the keys of its value label and of itself. NaN if it is empty."""
    found = table.require(name)
    value_labels = table.value_labels.get(found, {})
    codes, distinct = pd.factorize(table.cells[found])
    meanings = []
    for cell in distinct:
        label = value_labels.get(str(cell).removesuffix(".0"), "")
        keys = [key for key in (cell_key(label), cell_key(cell)) if key]
        meanings.append(meaning(keys) if keys else np.nan)
    return np.array([*meanings, np.nan])[codes]


def misfits(table: Table, schema: TableSchema) -> dict[str, tuple[float, str]]:
    """Find the cells that the codebook does not describe. The result must stay at the site.

    Returns
    -------
    dict
        For each column that has any: their share of its filled cells, and a sentence about them.
    """
    features = read_predictors(table, schema)
    found = {}
    for place, column in enumerate(schema.columns):
        inputs = features[:, schema.owner == place]
        cells = table.cells[table.require(column.name)]
        is_filled = ~np.isnan(_by_cell(table, column.name, lambda keys: 0))
        if column.kind == "number":
            low, high = np.float32(column.low), np.float32(column.high)
            fits = (inputs[:, 0] >= low) & (inputs[:, 0] <= high)
            wanted = f"a number from {column.low:g} to {column.high:g}"
        else:
            fits, wanted = (inputs == 1).any(axis=1), column.expectation()
        if len(rows := np.flatnonzero(is_filled & ~fits)):
            text = (
                f'{table.source}: the codebook says that "{column.name}" holds {wanted}, but '
                f"{len(rows):,} of its {is_filled.sum():,} filled cells do not "
                f'({table.where(rows[0])}: "{cells.iloc[rows[0]]}").'
            )
            found[column.name] = (len(rows) / is_filled.sum(), text)
    return found

"""Faults that exports really have, injected into a site's rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.schema import TableSchema

IMPORTANT = 0.05
_SCALES = {"× 2.2": 2.2, "× 10": 10, "÷ 10": 0.1, "× 365": 365}


def faulty_copies(
    cells: pd.DataFrame, schema: TableSchema, gain: Mapping[str, float], rng: np.random.Generator
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each kind of fault in each column that the model leans on: (kind, column, the rows)."""
    heavy = [column for column in schema.columns if gain[column.name] >= IMPORTANT]
    for column in heavy:
        name, original = column.name, cells[column.name]
        if column.kind == "number":
            original = original.astype(float)
            changed = {kind: original * factor for kind, factor in _SCALES.items()}
            changed["999 in half the rows"] = original.mask(rng.random(len(original)) < 0.5, 999)
        else:
            keys, original = column.categories, original.str.casefold()
            changed = {
                "categories renamed": original.map({key: f"c{i}" for i, key in enumerate(keys)})
            }
            changed["categories rotated"] = original.map(
                dict(zip(keys, keys[1:] + keys[:1], strict=True))
            )
        changed["emptied"] = original.mask(np.ones(len(original), dtype=bool))
        for kind, values in changed.items():
            yield kind, name, cells.assign(**{name: values})
        for other in heavy:
            if other.name > name:
                yield (
                    "two columns swapped",
                    name,
                    cells.rename(columns={name: other.name, other.name: name}),
                )


def disordered_copies(
    cells: pd.DataFrame, schema: TableSchema, gain: Mapping[str, float], rng: np.random.Generator
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Faults that leave each column's distribution as it was."""
    for name in (column.name for column in schema.columns if gain[column.name] >= IMPORTANT):
        moved = cells[name].to_numpy()[rng.permutation(len(cells))]
        yield "rows out of step", name, cells.assign(**{name: moved})


def subpopulations(
    cells: pd.DataFrame, schema: TableSchema, gain: Mapping[str, float]
) -> Iterator[tuple[str, np.ndarray]]:
    """Real patients, chosen by one column that the model leans on: (the rule, their rows)."""
    for column in (column for column in schema.columns if gain[column.name] >= IMPORTANT / 2):
        original = cells[column.name]
        if column.kind == "number":
            low, high = original.astype(float).quantile([0.2, 0.8])
            rules = {
                f"≤ {low:g}": original.astype(float) <= low,
                f"≥ {high:g}": original.astype(float) >= high,
            }
        else:
            rules = {f"is {value}": original == value for value in original.dropna().unique()}
        for rule, chosen in rules.items():
            if 50 <= chosen.sum() < 0.9 * len(original):
                yield f"{column.name} {rule}", np.flatnonzero(chosen)

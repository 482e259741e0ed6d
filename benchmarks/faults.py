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
        name, own = column.name, cells[column.name]
        if column.kind == "number":
            own = own.astype(float)
            changed = {kind: own * factor for kind, factor in _SCALES.items()}
            changed["999 in half the rows"] = own.mask(rng.random(len(own)) < 0.5, 999)
        else:
            keys, own = column.categories, own.str.casefold()
            changed = {"categories renamed": own.map({key: f"c{i}" for i, key in enumerate(keys)})}
            changed["categories rotated"] = own.map(
                dict(zip(keys, keys[1:] + keys[:1], strict=True))
            )
        changed["emptied"] = own.mask(np.ones(len(own), dtype=bool))
        for kind, values in changed.items():
            yield kind, name, cells.assign(**{name: values})
        for other in heavy:
            if other.name > name:
                yield (
                    "two columns swapped",
                    name,
                    cells.rename(columns={name: other.name, other.name: name}),
                )

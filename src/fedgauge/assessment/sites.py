"""The hospitals of a table that holds several."""

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.inputs.tables.table import Table
from fedgauge.records import IntArray


def site_key(name: str) -> str:
    """What is the same for all the spellings of a site's name, whatever their case and spacing."""
    return " ".join(name.split()).casefold()


def rows_by_site(table: Table, column: str) -> dict[str, IntArray]:
    """The rows of each site, by its name as it is first spelt. Rows that name none are under ""."""
    codes, names = pd.factorize(table.text(column, "the site"))
    if not any(names):
        raise InputError(
            f'{table.source}: the site column "{column}" is empty. Fill it in, or leave '
            "--site-column out."
        )
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(site_key(name), name)
    limits.SITES.check(len(spellings), f'{table.source}, column "{column}"')
    spelt = np.array([spellings[site_key(name)] for name in names], dtype=object)[codes]
    indices = pd.Series(spelt).groupby(spelt).indices
    return {name: np.asarray(indices[name]) for name in natural_order(set(spellings.values()))}

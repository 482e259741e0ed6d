"""The hospitals of a table that holds several."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs import limits
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.inputs.tables.table import Table
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.patients import Patients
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


def with_patients_by_site(cases: Cases, column: str) -> Cases:
    """Hospitals number their patients by themselves, so an id is one patient only within a site."""
    if not Patients.of(cases.patients).repeat:
        return cases
    sites = np.empty(len(cases), dtype=np.int64)
    for number, rows in enumerate(rows_by_site(cases.table, column).values()):
        sites[rows] = number
    return replace(cases, patients=pd.factorize(cases.patients * (sites.max() + 1) + sites)[0])


def require_one_scale(cases: Cases, column: str) -> None:
    """Raise `InputError` if a score that was taken for points looks like a risk at some sites."""
    given = cases.scores
    if given is None or given.are_probabilities or len(given.columns) > 1:
        return
    kinds: dict[bool, list[str]] = {True: [], False: []}
    for name, rows in rows_by_site(cases.table, column).items():
        scores = given.values[rows[given.is_scored[rows]], 0]
        if len(scores) >= MIN_PATIENTS or (scores > 1).any():
            kinds[ScoreProfile.of(scores).is_probability].append(name)
    if kinds[True]:
        raise InputError(
            f'{cases.table.source}: the score "{given.columns[0]}" lies between 0 and 1 at '
            f"{listing(kinds[True], 4)}, but not at {listing(kinds[False], 4)}. Put every "
            "hospital's on one scale or, if they are, say which with --score-scale."
        )

"""Codes, identifiers and leaks where each site has only 200 patients. The data are simulated."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.leakage import dropped
from fedgauge.inputs.tables.column_summary import identifies_people
from fedgauge.inputs.tables.leakage import FilledCells
from fedgauge.patients import Patients


def sites(prevalence, in_events, in_others, seed=0):
    """Ten sites with a number that these shares of the events and of the other patients have."""
    rng = np.random.default_rng(seed)
    for _ in range(10):
        label = (np.arange(200) < 200 * prevalence).astype(int)
        is_filled = rng.random(200) < np.where(label, in_events, in_others)
        hours = np.where(is_filled, rng.integers(2, 720, 200), np.nan)
        yield pd.DataFrame({"label": label, "autopsy_hours": hours})


@pytest.mark.parametrize("seed", range(5))
def test_a_number_that_only_the_dead_have_is_a_leak(seed):
    assert dropped(list(sites(0.05, 0.5, 0, seed))) == ["autopsy_hours"]


@pytest.mark.parametrize("prevalence", [0.01, 0.05, 0.5])
@pytest.mark.parametrize(("in_events", "in_others"), [(0.02, 0.02), (0.4, 0.02), (0.02, 0.2)])
def test_a_test_that_few_patients_get_is_no_leak(prevalence, in_events, in_others):
    assert dropped(list(sites(prevalence, in_events, in_others))) == []


def test_the_outcomes_of_the_few_with_a_value_are_not_given_exactly():
    labels = (np.arange(200) < 50).astype(int)
    counts = [FilledCells.of(np.arange(200) == row, labels).filled_events for row in range(50)]
    assert np.mean(counts) == pytest.approx(1, abs=0.4) and np.std(counts) > 0.7


def test_codes_that_seven_patients_share_are_categories_unless_their_rows_are_one_persons():
    rng = np.random.default_rng(0)
    code = rng.permutation(np.arange(200) % 30)
    rows = pd.DataFrame({"procedure": [f"p{10709 + 37 * n:06}" for n in code]})

    def identifies(table):
        return identifies_people(table.procedure, Patients(200), 10, table=table)

    assert not identifies(rows.assign(age=rng.integers(20, 90, 200)))
    assert identifies(rows.assign(age=20 + code))
    assert identifies(rows.assign(sex=code % 2))
    assert identifies(rows.sort_values("procedure"))

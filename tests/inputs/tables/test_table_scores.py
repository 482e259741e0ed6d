"""Scores and outcomes as hospitals write them."""

import numpy as np
import pandas as pd
import pytest

from fedgauge import InputError
from fedgauge.inputs.tables.cells import numbers
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.sources import load_table

NAN = np.nan


def table_of(cells):
    return load_table(pd.DataFrame({"y": cells, "x": 1}))


@pytest.mark.parametrize(
    ("cells", "probability", "expected", "counts"),
    [
        (["12.3%", "7,5 %", "0", None], None, [0.123, 0.075, 0, NAN], {"percentages": 2}),
        (["<1%", "100.01%"], None, [0.01, 1], {"percentages": 2, "at_limit": 1, "rounded": 1}),
        ([0.2, 1.00000536, -1e-9], None, [0.2, 1, 0], {"rounded": 2}),
        ([3.0, 1.00000536], None, [3, 1.00000536], {}),
        ([3.0, 1.00000536], True, [3, 1], {"rounded": 1}),
        ([0.2, 1.00000536], False, [0.2, 1.00000536], {}),
        (["0.2", "#DIV/0!", "#N/A", "NA"], None, [0.2, NAN, NAN, NAN], {"error_cells": 2}),
    ],
)
def test_scores(cells, probability, expected, counts):
    table = table_of(cells)
    scores, account = read_scores(table, "Y", probability=probability)
    np.testing.assert_array_equal(scores, expected)
    assert {entry.code: entry.count for entry in account} == counts
    np.testing.assert_array_equal(numbers(table.with_column("Y", scores).column("y"))[0], expected)


def test_scores_that_are_refused():
    with pytest.raises(InputError, match=r'"12%" \(row 1\) and "0.5" \(row 2\)'):
        read_scores(table_of(["12%", "0.5"]), "y")
    with pytest.raises(InputError, match=r'"high" \(row 2\)'):
        read_scores(table_of(["0.1", "high"]), "y")
    scores, (entry,) = read_scores(table_of(["0.1", "high"]), "y", allow_text=True)
    np.testing.assert_array_equal(scores, [0.1, NAN])
    assert (entry.code, entry.count) == ("text_scores", 1)


@pytest.mark.parametrize(
    ("cells", "positive", "negative", "expected", "unknown"),
    [
        (["Dead", "ALIVE", None], "dead", (), [1, 0, -1], 0),
        (["Checked", "Unchecked"], None, ["Unchecked"], [1, 0], 0),
        (["1", "0", "UNK", "#REF!"], 1, 0, [1, 0, -1, -1], 1),
        ([1, 2, 3, 9], (1, 2), 3, [1, 1, 0, -1], 1),
        ([1, 2], 2, 1, [0, 1], 0),
        ([1, 0], 0, None, [0, 1], 0),
    ],
)
def test_stated_labels(cells, positive, negative, expected, unknown):
    outcome = Outcome(column="y", positive=["old"], negative=["older"])
    labels, account = outcome.with_labels(positive, negative).read_with_account(table_of(cells))
    assert labels.tolist() == expected
    assert sum(entry.count for entry in account) == unknown


def test_the_remedy_is_the_callers():
    outcome = Outcome(column="y")
    assert outcome.with_labels((), None) is outcome
    with pytest.raises(InputError, match='row 3: "unk".*--positive-label.*--negative-label'):
        outcome.read(table_of(["1", "0", "UNK"]), LABEL_FLAGS)
    with pytest.raises(InputError, match="both --positive-label and --negative-label"):
        outcome.with_labels("Dead", ["dead"])
    with pytest.raises(InputError, match='--negative-label is ""'):
        outcome.with_labels("x", "")

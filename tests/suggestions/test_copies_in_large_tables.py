"""A large table is first looked at in a sample, which must not hide its copies."""

import numpy as np
import pandas as pd
import pytest

from fedgauge.suggestions.copies import count_copies


@pytest.mark.parametrize("copies", [0, 4500])
def test_a_few_copies_among_many_rows(copies):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((80_000, 3)), columns=["score", "lab", "dose"])
    rows = pd.concat([rows, rows.iloc[:copies]], ignore_index=True).reset_index(names="line")
    assert count_copies(rows, ["score"]) == copies

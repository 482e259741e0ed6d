"""A quick, seeded slice of `make bench-assurance`, on real data."""

import pandas as pd
import pytest

from benchmarks.assurance import figures
from benchmarks.assurance.jobs import Job

SLICE = [
    Job("scores", "ist_country", "logistic", known=1),
    Job("scores", "mexico_covid", "logistic", known=8),
    Job("validate", "ist_country", "logistic"),
    Job("findings", "ist_country"),
    Job("survival", "fosp_colorectal", known=4),
]


@pytest.mark.long
def test_a_model_that_falls_short_is_seldom_passed(real_data):
    trials = figures.marked(pd.concat([job.run() for job in SLICE], ignore_index=True))
    assert trials.false_pass.count() > 200
    assert trials.false_pass.mean() <= 0.04
    assert trials.covered.mean() >= 0.85
    assert trials.true_pass[trials.known == 8].mean() >= 0.6
    assert trials.true_pass[trials.known == 1].sum() == 0

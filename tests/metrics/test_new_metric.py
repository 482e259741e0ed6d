"""A metric that is added to metrics/registry.py, and nowhere else, appears everywhere."""

import io

import pandas as pd
import pytest
from sklearn.metrics import zero_one_loss

import fedgauge
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import METRICS
from fedgauge.metrics.statistic import mean_statistic
from tests import making

AGREEMENT = Metric(
    "right",
    "share of right calls",
    "Flagged or not, rightly.",
    lambda s: mean_statistic(s.probability_correct()),
)


@pytest.fixture
def added():
    METRICS.append(AGREEMENT)
    yield
    METRICS.remove(AGREEMENT)


def test_a_new_risk_metric(ehr_run, added, tmp_path):
    run = making.run_table(tmp_path, making.patients())
    rows = run.estimates().query("metric == 'right' and site == 'D'")
    assert set(rows.estimator) == {"auto", "source", "site_mean", "concordance"}
    assert (rows.estimate - rows.truth).abs().max() < 0.08

    rows, labels = making.new_site()
    rows.assign(label=labels).to_csv(file := tmp_path / "new.csv", index=False)
    for release in map(making.release_of, (run, ehr_run)):  # the second was made without it
        found = fedgauge.assess(release, file, minimum="right=0.5", report=tmp_path / "r.html")
        flagged = pd.read_csv(io.StringIO(making.command("predict", release, file).stdout)).flagged
        measured = making.pick(found.estimates, "measured", "right").estimate
        assert measured == pytest.approx(1 - zero_one_loss(labels, flagged))
        assert (found.verdict, "right calls" in found.reasons[0]) == ("suitable", True)
        assert AGREEMENT.meaning in (tmp_path / "r.html").read_text()

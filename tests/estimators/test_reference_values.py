"""Against values computed elsewhere: the papers' tables, and Baek et al.'s own code."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.estimators.classifier import published
from fedgauge.estimators.regression import fit_line
from fedgauge.estimators.results import COLUMNS
from fedgauge.estimators.risk.ofa import oss
from fedgauge.inputs.predictions import read_predictions
from fedgauge.release.unreleased import PredictionsFile
from fedgauge.report.estimator_errors import errors
from tests import making


def lines_of(arrays):
    given = read_predictions(arrays)
    agreement = published.site_agreement(given.ood_outputs)
    fitted = published.agreement_estimates(
        PredictionsFile(given, None).summary.references,
        given.lineage,
        agreement,
        given.ood_outputs.n,
    )
    return {(row.model, row.estimator): line for row, line in fitted}


def test_every_fedagree_value(real_data, reference):
    expected = pd.read_csv(reference / "fedagree_values.csv", dtype={"model": str})
    assert expected.file.nunique() == 12
    for file, rows in expected.groupby("file"):
        path = real_data / "predictions" / file
        ours = (
            fedgauge.estimate(path).query("metric == 'accuracy'").set_index(["model", "estimator"])
        )
        rows, figures = rows.set_index(["model", "estimator"]), ["estimate", "r2", "truth"]
        np.testing.assert_allclose(
            ours.loc[rows.index, figures], rows[figures], atol=1e-6, rtol=0, err_msg=file
        )
        lines, pairs = lines_of(path), rows.pairs.dropna()
        assert [lines[key].points for key in pairs.index] == pairs.tolist()


def test_aline_on_thirty_published_models(reference):
    path = reference / "cifar10_to_cifar10.1_30_models.npz"
    results, line = fedgauge.estimate(path), lines_of(path)["0", "aline_s"]
    mae = 100 * (results.estimate - results.truth).abs().groupby(results.estimator).mean()
    assert (line.slope, line.bias) == pytest.approx((0.994641, -0.396226), abs=1e-6)
    assert (mae.aline_s, mae.aline_d) == pytest.approx((1.13665, 1.13106), abs=1e-5)
    first = results.query("estimator == 'aline_d'").estimate.head(3)
    assert list(first) == pytest.approx([0.720900, 0.796441, 0.917542], abs=1e-6)


def test_ofa_table_4(reference):
    table = pd.read_csv(reference / "ofa_table4.csv")
    ours = [100 * oss(0.767, (row.auc + row.delta_auc) / 100, 0.7527) for row in table.itertuples()]
    np.testing.assert_allclose(ours, table.oss, atol=0.01)
    fitted = table[table.fitted_on == "yes"]
    predicted = fitted.auc + fitted.delta_auc
    rows = pd.DataFrame({"estimator": "ofa", "estimate": predicted, "truth": fitted.auc})
    assert errors(rows.reindex(columns=COLUMNS)).mae["ofa"] == pytest.approx(6.13, abs=0.005)
    # A line's r² is the squared correlation of what it predicts with what was measured.
    line = fit_line(predicted.to_numpy(), fitted.auc.to_numpy(), flat_x="", flat_y="")
    assert line.r2 == pytest.approx(0.767, abs=0.01)


@pytest.mark.parametrize(("k", "t"), [(4, 10), (3, 5), (7, 3)])
def test_pair_counts_follow_table_1(k, t):
    from math import comb

    anchored, pooled = comb(t - 1, 2) + (t - 1) * k, comb(t + k - 1, 2)
    expected = {"aotl": comb(t, 2), "local_anchor": anchored, "anchor_peer": anchored}
    expected |= {"history": pooled, "peer": pooled, "full": comb(k * t, 2)}
    lines = lines_of(making.predictions(clients=k, rounds=t))
    assert {name: lines["1", name].points for name in expected} == expected
    assert lines["global", "full"].points == comb(k * t, 2)

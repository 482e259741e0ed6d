"""Over many seeds, or at full size, on the public data."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from benchmarks.table_runs import IST, table_runs
from fedgauge.estimators.results import INTERVALS
from fedgauge.parameters.study import Study
from fedgauge.report.ehr_tables import model_comparison
from tests import making

pytestmark = pytest.mark.long
FIGURES = ["estimate", *INTERVALS]


@pytest.mark.parametrize("table", IST)
def test_federating_pays_over_ten_seeds(real_data, table):
    runs = (cached.load(with_auto=False) for cached in table_runs(table, seeds=10))
    auc = pd.concat(model_comparison(run) for run in runs).groupby(["rows", "model"]).auc.mean()
    assert auc["test", "global"] >= auc["test", "local"]
    assert auc["outside", "global"] >= auc["outside", "pooled"] - 0.015


def test_each_country_gets_the_studys_values_from_its_own_file(real_data, tmp_path):
    path = real_data / "tables/ist_country.csv.gz"
    run = making.run_track(Study.parse({"table": str(path), "out": str(tmp_path)}), "ehr")
    rows, stored = (
        pd.read_csv(path).drop(columns="label"),
        run.estimates().query("estimator == 'auto'"),
    )
    assert len(run.roster.outside) > 25
    for site in run.roster.outside:
        rows[rows.center == site].to_csv(tmp_path / "own.csv", index=False)
        own = fedgauge.assess(
            making.release_of(run), tmp_path / "own.csv", site=site
        ).estimates.query("estimator == 'auto'")
        own, expected = own[own.metric.isin(stored.metric)], stored[stored.site == site]
        sent = ~expected.note.str.contains("withheld").to_numpy()
        np.testing.assert_allclose(own[FIGURES][sent], expected[FIGURES][sent], atol=1e-12)


def test_queensland_gets_the_studys_values_from_png_files(real_data, tmp_path):
    path = real_data / "images/ham10000_28.npz"
    arrays = dict(np.load(path))
    run = making.run_track(
        Study.parse(
            {
                "image_data": str(path),
                "out": str(tmp_path),
                "federation": list(arrays["site_names"][1:]),
            }
        ),
        "images",
    )
    is_queensland = arrays["site"] == 0
    folder = making.write_pngs(tmp_path / "png", arrays["images"][is_queensland])
    files = {"file": sorted(map(str, folder.iterdir())), "patient": arrays["group"][is_queensland]}
    found = fedgauge.assess(making.release_of(run), pd.DataFrame(files), site="rosendahl")
    own, stored = (
        table.query("estimator == 'auto'").set_index(["model", "metric"])
        for table in (found.estimates, run.estimates())
    )
    stored = stored[~stored.note.str.contains("withheld")]
    np.testing.assert_allclose(own.loc[stored.index, FIGURES], stored[FIGURES], atol=1e-5)
    assert found.verdict not in ("check_data", "suitable")

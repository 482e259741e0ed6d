"""What format 2 stored must open, and give the recorded answers, in every later version.

tests/stored/format_2_study.zip was written once by version 0.2.0, from simulated patients,
scikit-learn's digits and two tiny backbones with random weights. Never make it again.
"""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.inputs.images import descriptors
from fedgauge.store.sites import SiteStores
from tests import making

pytestmark = pytest.mark.slow
ARCHIVE = making.STORED.with_name("format_2_study.zip")
RECORDED = json.loads(zipfile.Path(ARCHIVE, "recorded.json").read_text())


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path


@pytest.mark.parametrize("release", RECORDED)
def test_releases(study, release):
    recorded = RECORDED[release]
    given, options = (study / release, study / recorded["data"]), recorded["options"]
    predicted = fedgauge.predict(*given, **options)
    if release == "releases/scores":  # its risk was a refit, and is now the vendor's own
        assert predicted.risk.equals(pd.read_csv(given[1]).score)
        old_threshold = json.loads((given[0] / "source.json").read_text())["threshold"]
        was_flagged = np.ravel(recorded["predicted"]) >= old_threshold
        assert predicted.flagged.head(5).tolist() == was_flagged.tolist()
    else:
        numbers = predicted.filter(regex="^(risk|probability)")
        np.testing.assert_allclose(numbers.head(5), recorded["predicted"], atol=1e-4)
    results = fedgauge.assess(*given, **options).estimates
    for estimator, value in recorded["estimates"].items():
        allowed = 0.05 if estimator == "auto" else 1e-4  # auto may improve between versions
        found = making.pick(results, estimator, recorded["metric"]).estimate
        assert found == pytest.approx(value, abs=allowed)


def test_its_audit_sheet_is_still_a_draw(study):
    release, sheet = study / "data/06_models/ehr/release", study / "sheet.csv"
    found = fedgauge.assess(release, study / "new.csv", labels=sheet, id_column="id")
    assert making.pick(found.estimates).n_labelled == 60


def test_descriptors_are_those_that_its_probes_were_fitted_on(study):
    store = SiteStores(study / "data/sites/images")["west"]
    ours = descriptors.describe(store.images().source, np.arange(store.info.n))
    np.testing.assert_allclose(ours, store.features["descriptors-1"], atol=2e-3)


def test_it_runs_again_from_its_checkpoints_and_caches(study):
    files = [study / f"data/08_reporting/{track}/estimates.csv" for track in ("ehr", "images")]
    before = [pd.read_csv(file) for file in files]
    kept = [
        *study.glob("data/06_models/*/checkpoints/round-*"),
        *study.glob("data/sites/images/*/*/*"),
    ]
    written = [path.stat().st_mtime_ns for path in kept]
    making.kedro_run(study)
    assert len(kept) > 30
    assert [path.stat().st_mtime_ns for path in kept] == written
    ehr, images = zip(before, map(pd.read_csv, files), strict=True)
    for table in images:  # its lines have too few pairs for today's notes to judge their fit
        table["note"] = table.note.str.replace("(strong|moderate) fit|only .* fit", "", regex=True)
    pd.testing.assert_frame_equal(*(t[t.estimator != "auto"] for t in images), atol=1e-4)
    # The same trees are calibrated anew, from the sums that now leave a site. That moves their
    # risks and their threshold, but not their ranking.
    aucs = [t.query("metric == 'auc' and estimator != 'auto'") for t in ehr]
    pd.testing.assert_frame_equal(*aucs, atol=0.04)
    measured = [t.query("estimator == 'site_mean'")[["estimate", "truth"]] for t in aucs]
    pd.testing.assert_frame_equal(*measured, atol=1e-9)

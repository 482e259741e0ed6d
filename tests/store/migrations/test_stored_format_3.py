"""What format 3 stored must open, and give the recorded answers, in every later version.

tests/stored/format_3 was written once by version 0.3.0, from simulated patients and scikit-learn's
digits. Never make it again.
"""

import json
import shutil

import pandas as pd
import pytest

import fedgauge
from fedgauge.release.folder import Release
from tests import making

pytestmark = pytest.mark.slow
STORED = making.STORED.with_name("format_3")
RECORDED = json.loads((STORED / "recorded.json").read_text())
TREES = "data/06_models/ehr/release"
MODELS = {
    TREES: ("trees", "binary", None),
    "data/06_models/images/release": ("network", "multiclass", None),
    "releases/risk": ("score", "binary", "probability"),
    "releases/recalibrated": ("score", "binary", "probability"),
    "releases/points": ("score", "binary", "points"),
    "releases/survival": ("score", "survival", "probability"),
    "releases/findings": ("score", "multilabel", None),
    "releases/classes": ("class_scores", "multiclass", "probability"),
}


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(STORED / "study.zip", tmp_path)
    return tmp_path


def assert_as_recorded(estimates, recorded):
    """Each finding has the same rows, so they are matched in their order too."""
    keys = ["model", "metric", "estimator"]
    old, new = (
        table.assign(order=table.groupby(keys).cumcount()).set_index([*keys, "order"])
        for table in (pd.DataFrame(recorded), estimates)
    )
    for key, row in old.iterrows():
        allowed = 0.05 if "auto" in key else 1e-4  # auto may improve between versions
        assert new.estimate[key] == pytest.approx(row.estimate, abs=allowed), key
        assert new.n_labelled[key] == row.n_labelled


@pytest.mark.parametrize("release", MODELS)
def test_releases(study, release):
    card = Release.open(study / release).card
    assert (card.model_kind, card.outcome_type, card.score_scale) == MODELS[release]
    recorded = RECORDED["releases"][release]
    given = study / release, study / recorded["data"]
    expected = pd.DataFrame(**recorded["predicted"])
    predicted = fedgauge.predict(*given)[expected.columns].head(len(expected))
    pd.testing.assert_frame_equal(predicted, expected, atol=1e-5, check_dtype=False)
    assert_as_recorded(fedgauge.assess(*given).estimates, recorded["estimates"])


@pytest.mark.parametrize("sheet", RECORDED["sheets"])
def test_audit_sheets(study, sheet):
    found = fedgauge.assess(study / TREES, study / "new.csv", labels=study / sheet, id_column="id")
    assert_as_recorded(found.estimates, RECORDED["sheets"][sheet])


def test_a_release_that_is_derived_from_one_keeps_its_horizon(study):
    new = fedgauge.recalibrate(study / "releases/survival", study / "survival.csv", study / "r")
    settings = Release.open(new).card.outcome_settings
    assert (settings["time"], settings["column"]) == (5, "years")


@pytest.mark.long
@pytest.mark.parametrize("stages", [(), ("--pipelines", "assessment,reporting")])
def test_the_study_runs_again_from_what_it_stored(study, stages):
    files = [study / f"data/08_reporting/{track}/estimates.csv" for track in ("ehr", "images")]
    before = [pd.read_csv(file) for file in files]
    kept = [*study.glob("data/06_models/*/checkpoints/round-*")]
    written = [path.stat().st_mtime_ns for path in kept]
    making.kedro_run(study, *stages)
    assert kept and [path.stat().st_mtime_ns for path in kept] == written
    # The trees are calibrated anew, which moves their risks and threshold, but not their ranking.
    unmoved = "metric in ('auc', 'accuracy') and estimator in ('site_mean', 'full')"
    for old, new in zip(before, map(pd.read_csv, files), strict=True):
        old, new = (table.query(unmoved)[["estimate", "truth"]] for table in (old, new))
        assert len(old) and new.to_numpy() == pytest.approx(old.to_numpy(), abs=1e-4)

"""A study folder of format 1, with its own conf/ and results, must go on working.

tests/stored/format_1_study.zip was written once by version 0.1.0, from simulated patients and
scikit-learn's digits. Never make it again.
"""

import shutil

import pandas as pd
import pytest
import yaml
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project

from tests import making

pytestmark = pytest.mark.slow
TRACKS = ("ehr", "images")


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(making.STORED.with_name("format_1_study.zip"), tmp_path)
    return tmp_path


def estimates(study, track):
    return study / f"data/08_reporting/{track}/estimates.csv"


def test_its_entries_load_and_its_stored_stages_give_the_same_report(study):
    bootstrap_project(study)
    with KedroSession.create(study) as session:
        catalog = session.load_context().catalog
    listed = yaml.safe_load((study / "conf/base/catalog.yml").read_text())
    unstored = ("_out", ".run", ".scores", ".grid_search")
    loaded = {name: catalog.load(name) for name in listed if not name.endswith(unstored)}
    assert len(loaded) == 25
    assert loaded["ehr.site_tables"]["B"]().shape == (250, 7)
    assert loaded["images.prediction_caches"]["west"]["round-0002-global"].shape == (200, 10)
    assert (loaded["ehr.release"].card.model_kind, len(catalog.load("ehr.table"))) == (
        "trees",
        1096,
    )
    assert catalog.load("params:study").ehr.rounds == 2

    before = {track: estimates(study, track).read_bytes() for track in TRACKS}
    shutil.rmtree(study / "data/08_reporting")
    making.kedro_run(study, "--from-nodes", "ehr.join_with_truth,images.join_with_truth")
    for track, old in before.items():
        assert estimates(study, track).read_bytes() == old.replace(b") cases", b") patients")


def test_it_goes_on_from_its_last_finished_round(study):
    before = {track: pd.read_csv(estimates(study, track)) for track in TRACKS}
    (study / "data/06_models/ehr/checkpoints/round-0002-global.safetensors").unlink()
    kept = [*study.glob("data/06_models/*/*/round-0001-*"), *study.glob("data/*/images/*/round-*")]
    written = [path.stat().st_mtime_ns for path in kept]
    making.kedro_run(study)
    assert "format 1" in (study / "data/06_models/ehr/release/MODEL_CARD.md").read_text()
    assert len(kept) > 10
    assert [path.stat().st_mtime_ns for path in kept] == written
    for track in TRACKS:  # auto may improve, and new trees are grown on other samples of rows
        old, new = before[track], pd.read_csv(estimates(study, track))
        if track == "ehr":
            old, new = (
                t.query("metric == 'auc'")[["site", "estimator", "truth"]] for t in (old, new)
            )
        else:  # a line through three pairs is no longer called a strong fit
            old.loc[new.note.str.contains("too few to judge the fit", na=False), "note"] = new.note
        pair = (t[t.estimator != "auto"] for t in (old, new))
        pd.testing.assert_frame_equal(*pair, atol=0.05 if track == "ehr" else 1e-5)

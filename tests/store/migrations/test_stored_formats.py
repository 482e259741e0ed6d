"""What format 1 stored must open, and give the recorded answers, in every later version.

The files in tests/stored were made once from the built-in data. Never make them again: a new
format gets a folder of its own, and a migration.
"""

import io
import json

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.store.cache import PredictionCache
from fedgauge.store.checkpoints import CheckpointFolder
from tests import making
from tests.making import STORED

RECORDED = json.loads((STORED / "recorded.json").read_text())


@pytest.mark.parametrize(
    ("track", "data"), [("ehr", "simulated_patients.csv"), ("images", "digits.npz")]
)
def test_releases(track, data):
    release, recorded = STORED / f"{track}_release", RECORDED[track]
    predicted = pd.read_csv(io.StringIO(making.command("predict", release, STORED / data).stdout))
    np.testing.assert_allclose(
        predicted.filter(regex="^(risk|probability)").head(5), recorded["predicted"], atol=1e-5
    )
    results = fedgauge.assess(release, STORED / data).estimates
    for estimator, value in recorded["estimates"].items():
        allowed = 0.05 if estimator == "auto" else 1e-5  # auto may improve between versions
        assert making.pick(results, estimator, recorded["metric"]).estimate == pytest.approx(
            value, abs=allowed
        )


@pytest.mark.parametrize("track", ["ehr", "images"])
def test_checkpoints_and_prediction_caches(track):
    recorded = RECORDED[track]
    checkpoints = CheckpointFolder(STORED / f"{track}_checkpoints")
    assert {
        name: sum(a.sum(dtype=float) for a in arrays.values())
        for name, arrays in checkpoints.items()
    } == pytest.approx(recorded["checkpoints"])
    assert {
        name: outputs.sum(dtype=float)
        for name, outputs in PredictionCache(STORED / f"{track}_cache").items()
    } == pytest.approx(recorded["cache"])

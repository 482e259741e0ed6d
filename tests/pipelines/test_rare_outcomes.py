"""Studies of small sites with a rare outcome. All data here are simulated."""

import numpy as np
import pytest

import fedgauge
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.pipelines.reporting import nodes
from fedgauge.release.builder import ValidationData
from fedgauge.release.folder import Release
from tests import making
from tests.pipelines.test_small_sites import hospitals
from tools.studies import run_stage

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rare(tmp_path_factory):
    """Twenty sites of 200 train, of which two have no events. One large site is outside."""
    rows = hospitals(30, level=-4.8)
    rows.loc[rows.center >= "H20", "center"] = "outside"
    rows.loc[rows.center.isin(["H00", "H01"]), "label"] = 0
    federation = [f"H{number:02}" for number in range(20)]
    return making.run_table(tmp_path_factory.mktemp("rare"), rows, federation=federation)


def test_small_sites_with_few_events_or_none_learn_as_much_as_their_pooled_rows(rare):
    assert {"H00", "H01"} <= set(rare.roster.federation)
    tables = nodes.make_tables(rare.estimates(), False, *rare.stages)
    auc = tables["model_comparison"].query("rows == 'outside'").set_index("model").auc
    assert auc["global"] > max(auc["pooled"] - 0.03, 0.75)
    assert rare.content("federated_training")["trained"]["spread"] > 0.5
    assert Release.open(making.release_of(rare)).card.objections == []


def test_too_few_events_in_all_is_not_blamed_on_the_sites_that_have_none(tmp_path):
    study = making.table_study(tmp_path, hospitals(4, level=-7))
    run_stage("data_prep", "ehr", study)
    with pytest.raises(fedgauge.InputError, match=r"^The federation has too few events"):
        run_stage("federated_training", "ehr", study)


@pytest.mark.parametrize(("spread", "objections"), [(0.01, 1), (0.8, 0), (np.nan, 0)])
def test_nearly_constant_risks_are_objected_to_however_well_they_rank(spread, objections):
    calibration = Calibration(intercept=0, slope=1, covariance=np.eye(2))
    found = ValidationData(680, 17, 0.78, 0.5, calibration, -3.8, spread=spread).objections(10)
    assert len(found) == objections
    assert all("nearly the same risk" in each.text and "2.2%" in each.text for each in found)

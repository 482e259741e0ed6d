from pathlib import Path

import pytest
import yaml
from kedro.framework.startup import bootstrap_project

from fedgauge import InputError
from fedgauge.parameters.study import Study
from fedgauge.project.config import load_study
from fedgauge.project.data import DataLocation
from fedgauge.project.sweep import Plan
from tests import making
from tools.studies import run_stage

ROOT = Path(__file__).parents[2]
STUDIES = sorted(path.parent.name for path in ROOT.glob("conf/*/parameters.yml"))


def test_conf_base_lists_every_parameter_at_its_default():
    assert yaml.safe_load((ROOT / "conf/base/parameters.yml").read_text()) == Study().model_dump()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sede": 1}, 'Did you mean "seed"'),
        ({"ehr": {"max_dept": 3}}, 'Did you mean "ehr.max_depth"'),
        ({"max_depth": 3}, 'Did you mean "ehr.max_depth"'),
        ({"images": "digits.npz"}, 'set "image_data"'),
        ({"images": {"clients": 0}}, '"images.clients" is 0'),
        ({"ehr": {"loss": "focal"}}, "'focal_bce'"),
        ({"test_share": 0.8}, "must not exceed"),
        ({"ehr": {"minimum": {"auc": float("nan")}}}, '"ehr.minimum.auc" is nan'),
        ({"images": {"minimum": {"accuracy": True}}}, '"images.minimum.accuracy" is True'),
    ],
)
def test_mistakes_are_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        Study.parse(parameters)


def test_a_minimum_may_be_any_number_or_a_range():
    minimum = {"oe_ratio": "0.8..1.25", "net_benefit": 0, "calibration_slope": 1.5}
    study = Study.parse({"ehr": {"minimum": minimum}})
    assert Study.from_flat(study.flat()).ehr.minimum == minimum


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.long
def test_every_study_is_valid_and_says_where_its_data_are_from(name, monkeypatch, tmp_path):
    monkeypatch.setenv("FEDGAUGE_DATA", str(tmp_path))
    bootstrap_project(ROOT)
    sweep = ROOT / "conf" / name / "sweep.yml"
    for overrides in Plan.model_validate(
        yaml.safe_load(sweep.read_text()) if sweep.exists() else {}
    ).settings.values():
        study = load_study(ROOT, name, overrides)
    if study.only_track:
        with pytest.raises(InputError, match=f"(?s){tmp_path}.*https://"):
            DataLocation.of(study, study.only_track).existing()


def test_stale_stages_are_refused_and_named(tmp_path):
    rows = making.patients({"A": 300, "B": 200, "C": 100})
    study = making.table_study(tmp_path, rows)
    making.prepare(study, "ehr")
    run_stage("federated_training", "ehr", study)
    for changes, data, message in (
        (
            {"ehr": {"rounds": 4, "max_depth": 2}},
            rows,
            "federated_training are stale: ehr.max_depth was 3 and is now 2",
        ),
        ({"seed": 1}, rows, "data_prep are stale: seed was 0"),
        ({}, rows[1:], "data_prep are stale: the data have changed"),
    ):
        changed = making.table_study(tmp_path, data, **changes)
        with pytest.raises(InputError, match=message):
            run_stage("baselines", "ehr", changed)
    making.prepare(changed, "ehr")
    with pytest.raises(
        InputError, match="federated_training are stale: an earlier stage has changed"
    ):
        run_stage("baselines", "ehr", changed)

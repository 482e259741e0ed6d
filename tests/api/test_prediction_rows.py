"""`predict` and the MLflow model give one row for each input row, for images and for tables."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pydicom
import pytest

import fedgauge
from fedgauge import InputError
from fedgauge.project.pyfunc import ReleaseModel
from fedgauge.store.overwriting import is_predicted
from tests import making
from tests.inputs.exports import write_dicom

IMAGES = making.digit_arrays()["images"][:8]
IMAGE_RELEASE = making.STORED / "images_release"
REPORT = Path(pydicom.__file__).parent / "data" / "test_files" / "test-SR.dcm"


@pytest.fixture
def files(tmp_path):
    paths = sorted(making.write_pngs(tmp_path / "png", IMAGES).iterdir())
    return pd.DataFrame({"file": map(str, paths), "mrn": list("aabbccdd")}, index=range(80, 0, -10))


def assert_only_these_rows_are_empty(found, sound, reasons):
    """`reasons` has a phrase of each empty row's reason, by the row's position."""
    assert list(found) == [*sound.columns.drop("reason", errors="ignore"), "reason"]
    assert len(found) == len(sound)
    assert np.flatnonzero(found.reason != "").tolist() == sorted(reasons)
    for row, phrase in reasons.items():
        assert phrase in found.reason.iloc[row]
        assert found.iloc[row, 1:-1].isna().all()
    kept = (found.reason == "").to_numpy()
    pd.testing.assert_frame_equal(found[kept][sound.columns], sound[kept], check_dtype=False)


def test_predict_keeps_the_rows_of_files_that_it_cannot_read(files):
    sound = fedgauge.predict(IMAGE_RELEASE, files, id_column="mrn")
    probabilities = [f"probability_{n}" for n in range(10)]
    assert list(sound) == ["mrn", "predicted", *probabilities, "disagreement"]  # it has no features
    Path(files.file.iloc[0]).write_text("cut short")
    files.iloc[2, 0] = str(REPORT)
    files.iloc[4] = None
    found = fedgauge.predict(IMAGE_RELEASE, files, id_column="mrn")
    assert found.mrn.tolist() == ["a", "a", "b", "b", "", "c", "d", "d"]
    reasons = {0: "0000.png: not a readable image", 2: "holds no image", 4: "blank"}
    assert_only_these_rows_are_empty(found, sound, reasons)


def test_the_command_writes_a_reason_and_replaces_its_own_output(files, tmp_path):
    Path(files.file.iloc[1]).write_text("cut short")
    output = tmp_path / "out.csv"
    for _ in range(2):
        done = making.command("predict", IMAGE_RELEASE, tmp_path / "png", "-o", output)
        assert done.exit_code == 0, done.stderr
    found = pd.read_csv(output)
    assert found.file.tolist() == [f"{number:04d}.png" for number in range(8)]
    assert found.reason.notna().tolist() == [row == 1 for row in range(8)]


@pytest.mark.parametrize(
    ("header", "is_earlier_output"),
    [
        ("file,predicted,probability_a,probability_b,flagged", True),
        ("file,predicted,probability_a,probability_b,flagged,reason", True),
        ("row,risk,flagged,reason", True),
        ("row,risk,flagged,reason,note", False),
        ("id,reason", False),
    ],
)
def test_predict_recognises_each_form_of_its_output(tmp_path, header, is_earlier_output):
    (tmp_path / "out.csv").write_text(f"{header}\n")
    assert is_predicted(tmp_path / "out.csv") == is_earlier_output


@pytest.mark.parametrize("id_column", [None, "id"])
def test_predict_keeps_the_rows_that_have_no_score(score_release, id_column):
    rows = making.scored(40).drop(columns="label").assign(id=[f"P{n}" for n in range(40)])
    sound = fedgauge.predict(score_release, rows, id_column=id_column)
    rows.loc[[0, 7], "score"] = np.nan
    rows.loc[[3, 39]] = np.nan
    found = fedgauge.predict(score_release, rows, id_column=id_column)
    reasons = {0: "no score", 3: "blank", 7: "no score", 39: "blank"}
    assert_only_these_rows_are_empty(found, sound, reasons)
    assert found.iloc[7, 0] == ("P7" if id_column else 8)


def test_a_row_gets_the_same_result_alone_and_among_others(ehr_run):
    release = making.release_of(ehr_run)
    rows = making.new_site(12)[0]
    sound = fedgauge.predict(release, rows, id_column="id")
    rows.loc[5, rows.columns.drop("id")] = np.nan
    found = fedgauge.predict(release, rows, id_column="id")
    assert_only_these_rows_are_empty(found, sound, {5: "no predictor"})
    model = ReleaseModel(str(release))
    alone = pd.concat(model.predict(rows[row : row + 1]) for row in range(len(rows)))
    pd.testing.assert_frame_equal(alone, model.predict(rows))
    np.testing.assert_array_equal(alone.risk, found.risk)


@pytest.mark.parametrize("kind", ["trees", "scores"])
def test_any_row_gets_the_same_prediction_alone_and_among_any_others(ehr_run, score_release, kind):
    rng = np.random.default_rng(0)
    if kind == "trees":
        release, rows = making.release_of(ehr_run), making.new_site(30)[0].drop(columns="id")
        odd = {"age": ["<18", "6e1", " 61 "], "lab": [">9", "-0.0"], "grade": ["+", "007", "MILD"]}
    else:
        release, rows = score_release, making.scored(30).drop(columns="label")
        odd = {"score": ["0", "1", "2.5e-1", "1e-3"]}
    rows = rows.astype("str")
    for name, spellings in odd.items():
        rows.loc[rng.permutation(30)[: len(spellings) + 3], name] = [*spellings, "-", "NA", None]
    rows.loc[29] = "?"
    model = ReleaseModel(str(release))
    alone = pd.concat(model.predict(rows[row : row + 1]) for row in range(30))
    assert alone.risk.count() >= 26
    for size in [30, *rng.integers(2, 30, 8)]:
        chosen = rng.permutation(30)[:size]
        together = model.predict(rows.iloc[chosen])
        results = ["case_id", "risk", "flagged"]
        pd.testing.assert_frame_equal(together[results], alone.iloc[chosen][results])


def test_the_mlflow_model_keeps_each_file_with_its_result(files, tmp_path):
    model = ReleaseModel(str(IMAGE_RELEASE))
    sound = model.predict(files)
    assert sound.predicted.tolist() == fedgauge.predict(IMAGE_RELEASE, files).predicted.tolist()
    Path(files.file.iloc[0]).write_text("cut short")
    files.iloc[3, 0] = str(write_dicom(tmp_path / "a.dcm", IMAGES[2:4, ..., 0]))
    found = model.predict(files.rename(columns=str.upper))
    assert found.case_id.equals(files.file)
    assert_only_these_rows_are_empty(found, sound, {0: "not a readable", 3: "several images"})
    assert "not a readable" in model.predict(files[:1]).reason.item()
    page = model.predict({"file": [f"{tmp_path / 'a.dcm'}#2"]})
    assert page.probability_3.item() == pytest.approx(sound.probability_3.iloc[3], abs=1e-5)


def test_the_mlflow_model_ignores_case_but_needs_every_column(ehr_run, tmp_path):
    release = making.release_of(ehr_run)
    mlflow.pyfunc.save_model(
        tmp_path / "model",
        loader_module=ReleaseModel.__module__,
        data_path=str(release),
        signature=ReleaseModel(str(release)).signature(),
        pip_requirements=[],
    )
    model = mlflow.pyfunc.load_model(tmp_path / "model")
    rows = making.new_site(30)[0]
    found = model.predict(rows.rename(columns=str.upper))
    assert found.risk.tolist() == fedgauge.predict(release, rows).risk.tolist()
    assert model.predict(rows[:0]).columns.equals(found.columns)
    with pytest.raises(InputError, match='no column "age"'):
        model.predict(rows.drop(columns="age"))

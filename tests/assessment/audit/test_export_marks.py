"""A sheet fits its own export, however that was rearranged, and no other. Simulated data."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.store.draw_codes import marks_in, read_codes, write_codes
from tests import making


def export(seed, n=400):
    rows = making.scored(n, seed)[["score", "label"]]
    ages = np.random.default_rng(seed).integers(20, 90, n)
    return rows.assign(patient_id=np.arange(n) + 1001, line=np.arange(n), age=ages, site="A")


ROWS = export(0).drop(columns="label")
OTHER = export(1).drop(columns="label")


@pytest.fixture(scope="module")
def sheet():
    drawn = fedgauge.sample(ROWS, n=80, id_column="patient_id")
    labels = export(0).set_index("patient_id").label
    return drawn.assign(label=drawn.patient_id.astype(int).map(labels))


def without_marks(sheet):
    lines, _ = read_codes(sheet.draw, sheet.patient_id)
    return write_codes(lines, sheet.patient_id, [""] * len(sheet))


def test_another_export_with_the_same_ids_is_refused(sheet):
    joined = OTHER.merge(sheet.astype({"patient_id": int}), how="left")
    for run in (
        lambda: fedgauge.validate(OTHER, labels=sheet),
        lambda: fedgauge.sample(OTHER, n=100, keep=sheet),
        lambda: fedgauge.validate(joined),
    ):
        with pytest.raises(fedgauge.InputError, match="another export"):
            run()


@pytest.mark.parametrize(
    "changed",
    [
        ROWS.sort_values("age"),
        ROWS.assign(ward="B").iloc[:, ::-1],
        ROWS[["patient_id", "score"]],
        ROWS[["patient_id"]].assign(score=ROWS.score.astype(np.float32)),
        ROWS.assign(score=OTHER.score),
        pd.concat([ROWS, OTHER.head(20).assign(patient_id=np.arange(20))]),
    ],
)
def test_the_same_patients_are_recognised(sheet, changed, tmp_path):
    changed.to_csv(tmp_path / "export.csv", index=False)
    found = fedgauge.validate(tmp_path / "export.csv", labels=sheet).estimates
    unmarked = sheet.assign(draw=without_marks(sheet))
    assert found.equals(fedgauge.validate(tmp_path / "export.csv", labels=unmarked).estimates)


def test_equal_scores_do_not_give_equal_marks():
    rows = ROWS[["patient_id"]].assign(score=np.resize([0.1, 0.2, 0.3], len(ROWS)))
    assert len({marks_in(code)[0] for code in fedgauge.sample(rows, n=80).draw}) > 50

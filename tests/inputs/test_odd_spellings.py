"""Spellings of values and of paths that were once misread. The patients are simulated."""

import pandas as pd
import pytest

import fedgauge
from tests.making import scored


def test_an_input_is_kept_however_the_output_is_spelt(score_release, tmp_path):
    export = tmp_path / "a.csv"
    scored(50).to_csv(export, index=False)
    before = export.read_text()
    with pytest.raises(fedgauge.InputError, match="one of the inputs"):
        fedgauge.predict(score_release, export, output=tmp_path / "new/../a.csv", force=True)
    assert export.read_text() == before


@pytest.mark.parametrize("name", ["x" * 300, "risks.xlsx"])
def test_an_output_that_cannot_be_right_is_refused(score_release, tmp_path, name):
    with pytest.raises(fedgauge.InputError):
        fedgauge.predict(score_release, scored(50), output=tmp_path / name)


def test_an_output_is_written_through_a_link(score_release, tmp_path):
    (tmp_path / "real.csv").touch()
    (tmp_path / "link.csv").symlink_to("real.csv")
    fedgauge.predict(score_release, scored(50), output=tmp_path / "link.csv")
    assert len(pd.read_csv(tmp_path / "real.csv")) == 50


def test_long_ids_are_refused_from_a_workbook_and_read_from_text(tmp_path):
    rows = scored(200).assign(patient_id=[12345678901234567 + 3 * i for i in range(200)])
    rows.to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(fedgauge.InputError, match="too long"):
        fedgauge.validate(tmp_path / "a.xlsx")
    rows.assign(patient_id=rows.index + 2**62).to_csv(tmp_path / "a.csv", index=False)
    assert fedgauge.validate(tmp_path / "a.csv").estimates.n[0] == 200


def test_a_word_among_risks_is_no_score():
    rows = scored(200).astype({"score": object})
    rows.loc[:1, "score"] = [True, "1" * 50_000 + "x"]
    assert {check["kind"]: check["count"] for check in fedgauge.validate(rows).checks}[
        "no_score"
    ] == 2


def test_single_precision_categories_stay_at_the_threshold():
    rows = scored(300).round({"score": 1})
    narrow = rows.assign(score=rows.score.astype("float32").astype("category"))
    plain, found = (fedgauge.validate(each, threshold=0.7).estimates for each in (rows, narrow))
    pd.testing.assert_frame_equal(found, plain)


def test_a_long_note_in_the_first_row_stops_nothing(tmp_path):
    scored(100).assign(note=["x" * 200_000] + [""] * 99).to_csv(tmp_path / "a.csv", index=False)
    assert fedgauge.validate(tmp_path / "a.csv").estimates.n[0] == 100


@pytest.mark.parametrize(
    "plan",
    ["query: {url: 'x://bob:Hunter2@db/e'}", "'x://bob:Hunter2@db/e': 1", "site: {a: Hunter2}"],
)
def test_a_plan_shows_no_misplaced_password(tmp_path, plan):
    (tmp_path / "plan.yml").write_text(plan)
    with pytest.raises(fedgauge.InputError) as refusal:
        fedgauge.validate(scored(50), plan=tmp_path / "plan.yml")
    assert "Hunter2" not in str(refusal.value)

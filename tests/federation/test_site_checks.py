"""A study's outside sites go through the data checks, and its results show what they found."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from tests import making

pytestmark = pytest.mark.slow


def problems(run):
    found = run.checks().query("severity == 'problem'")
    return set(zip(found.site, found.code, found["columns"], strict=True))


def test_sound_sites_have_no_problem(ehr_run, image_run):
    assert not problems(ehr_run) and not problems(image_run)


def faulty_patients():
    rows = making.patients()
    rows.loc[rows.center == "D", "age"] = np.nan
    rows.loc[rows.center == "E", "age"] *= 12
    return rows


def test_a_site_finds_what_assess_finds(tmp_path):
    rows = faulty_patients()
    run = making.run_table(tmp_path, rows)
    assert problems(run) == {("D", "emptied", "age"), ("E", "unit", "age")}
    for site, code, _ in problems(run):
        export = rows[rows.center == site].drop(columns=["center", "label"])
        assert fedgauge.assess(making.release_of(run), export).checks[0]["kind"] == code


@pytest.mark.long
def test_blank_images(tmp_path):
    arrays = dict(making.digit_arrays())
    is_blank = (arrays["site"] == "west") & (np.arange(len(arrays["site"])) % 2 == 0)
    arrays["images"] = arrays["images"].copy()
    arrays["images"][is_blank] = 0
    run = making.run_images(tmp_path, arrays, images={"rounds": 2})
    assert ("west", "blank", "") in problems(run)


@pytest.mark.long
def test_the_page_and_the_estimates_name_the_sites(project):
    faulty_patients().to_csv(project / "table.csv", index=False)
    quick = "federation_size=3,ehr.rounds=4,ofa.rounds=1,ofa.epochs=1"
    making.kedro_run(project, "--params", f"table=table.csv,{quick}")
    page = (project / "data/08_reporting/study.html").read_text()
    assert "found a problem at 2 outside sites" in page
    assert "<td>E</td><td>problem</td><td>unit</td><td>age</td>" in page
    estimates = pd.read_csv(project / "data/08_reporting/ehr/estimates.csv")
    assert set(estimates.site[estimates.note.str.contains("data checks", na=False)]) == {"D", "E"}

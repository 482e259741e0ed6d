"""A value means what its column says: signs, codes, and results beyond a limit."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.inputs.tables.cells import categories, numbers
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.table import table_from_frame
from tests import making
from tests.inputs.exports import predicted

CODES = {"mild": "250.0", "moderate": "250.00", "severe": "0250"}


def as_exported(rows):
    """The grade as a dipstick and as a code, and a laboratory value with 60% under its limit."""
    return rows.assign(
        nitrite=pd.Series(np.where(rows.age > 66, "+", "-")).mask(rows.index % 10 == 0),
        age=60,
        grade=rows.grade.map(CODES),
        lab=rows.lab.astype("str").mask(rows.lab < 3, "<3").mask(rows.lab > 6, "> 6"),
    )


ROWS = as_exported(making.patients({"A": 700, "B": 600, "C": 100}))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return making.run_table(tmp_path_factory.mktemp("values"), ROWS, categorical_columns="grade")


def risks(study, tmp_path, **column):
    usual = {"age": 60, "grade": "250.0", "lab": 4, "sex": "F", "noise": 50, "nitrite": "+"}
    pd.DataFrame(usual | column).to_csv(tmp_path / "a.csv", index=False)
    return predicted(making.release_of(study), tmp_path / "a.csv").risk.tolist()


def test_the_schema_and_its_warning(study):
    content = study.stages[0].content
    columns = {column["name"]: column for column in content["schema"]["columns"]}
    assert columns["nitrite"]["categories"] == ["+", "-"]
    assert columns["nitrite"]["missing"] == pytest.approx(0.1)
    assert columns["grade"]["categories"] == sorted(CODES.values())
    assert (columns["lab"]["kind"], columns["lab"]["low"]) == ("number", 3)
    assert f'"lab": at least {ROWS.lab.str.match("[<>]").sum()} values' in content["warnings"][0]


def test_risks_follow_the_values(study, tmp_path):
    plus, minus, empty = risks(study, tmp_path, nitrite=["+", "-", ""])
    assert minus < plus
    assert risks(study, tmp_path, nitrite=["–"]) == [minus]  # with no plus in the file
    assert len({plus, minus, empty}) > 1
    below, limit, high, above = risks(study, tmp_path, lab=["<3", "3", "6", "≥6"])
    assert below == limit < high == above
    mild, moderate = risks(study, tmp_path, grade=["250.0", "250.00"])
    assert mild < moderate


def test_values_beyond_a_limit_are_counted_and_a_coarse_limit_is_a_problem(study, ehr_run):
    rows = ROWS.drop(columns="label")
    check = next(
        c for c in fedgauge.assess(making.release_of(study), rows).checks if c["kind"] == "at_limit"
    )
    assert (check["count"], check["severity"]) == (ROWS.lab.str.match("[<>]").sum(), "note")
    rows = making.new_site()[0]
    coarse = rows.assign(lab=rows.lab.astype("str").mask(rows.lab < 3, "<3"))
    assert "at_limit" in fedgauge.assess(making.release_of(ehr_run), coarse).reason_codes


@pytest.mark.parametrize(
    ("cells", "known", "keys"),
    [
        (["-", "1+", "2+"], [], ["-", "1+", "2+"]),
        (["-", "male", "65+"], [], [None, "male", "65+"]),
        (["-", "+"], ["+"], [None, "+"]),  # as a release of format 1 learnt it
        (["1", "1.0", "2"], [], ["1", "1", "2"]),
        (["007", "7", "1E5"], [], ["007", "7", "1e5"]),
        (["900719925474099301", "900719925474099302"], [], None),
        (["007", "2.50"], ["7", "2.5"], ["7", "2.5"]),
        (["7", "12"], ["007", "012"], ["007", "012"]),
        (["250.0", "250.00"], ["250.0"], ["250.0", "250.00"]),
    ],
)
def test_categories(cells, known, keys):
    codes, found = categories(pd.Series(cells), known)
    assert [[*found, None][code] for code in codes] == (keys or cells)


def test_bands_are_no_measurements():
    assert numbers(pd.Series(["<65", ">=65"]))[1].all()
    assert numbers(pd.Series(["0", "1", "2", ">2"]))[1].tolist() == [False, False, False, True]
    table = table_from_frame(pd.DataFrame({"lab": ["<0,01", "0,25", "≥ 1.200,5"]}), "rows")
    assert numbers(table.column("lab"))[0].tolist() == [0.01, 0.25, 1200.5]


def test_signs_as_outcomes_and_as_a_whole_row():
    table = table_from_frame(pd.DataFrame({"y": ["+", "-", "-"], "x": ["-", "-", "+"]}), "rows")
    for negative in (None, ["-"]):
        assert Outcome(column="y", positive=["+"], negative=negative).read(table).tolist() == [
            1,
            0,
            0,
        ]

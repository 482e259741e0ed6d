"""Exports as hospitals make them: each gives the clean table's risks, or a named refusal."""

import csv
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.tables.table import read_table
from fedgauge.project.config import StudyConfigLoader
from tests import making
from tests.inputs.exports import TYPED, assessed, predicted, refusal, write_text, write_typed

ROWS = making.new_site(60)[0]
TEXT = ROWS.to_csv(index=False, lineterminator="\n")
CELLS = [list(ROWS), *ROWS.astype("str").fillna("").to_numpy().tolist()]


@pytest.fixture(scope="module")
def release(ehr_run):
    return making.release_of(ehr_run)


@pytest.fixture(scope="module")
def risks(release, tmp_path_factory):
    return predicted(release, saved(tmp_path_factory.mktemp("clean"), TEXT)).risk.tolist()


def saved(folder, text, name="patients.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@settings(max_examples=50)
@given(
    suffix=st.sampled_from([".csv"] * 9 + list(TYPED)),
    delimiter=st.sampled_from(",;\t| "),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal=st.sampled_from(".,"),
    missing=st.sampled_from(["", "NA", "n/a", "NULL", ".", "-", "?"]),
    case=st.sampled_from([str, str.upper, str.title]),
    note=st.sampled_from(["none", "Süd; 5 µg, 37 °C", 'says "no"', "two,\nlines", "1,234"]),
    order=st.permutations(range(7)),
)
def test_any_format_dialect_and_spelling_gives_the_same_risks(
    release,
    risks,
    tmp_path_factory,
    suffix,
    delimiter,
    encoding,
    ending,
    quoting,
    decimal,
    missing,
    case,
    note,
    order,
):
    rows = ROWS.assign(grade=ROWS.grade.map(case), note=note).iloc[:, order].rename(columns=case)
    path = tmp_path_factory.mktemp("export") / f"patients{suffix}"
    if suffix == ".csv":
        cells = rows.astype("str").replace(r"\.", decimal, regex=True).fillna(missing)
        if ending == "\r" and "\n" in note:  # csv.writer would leave that line break unquoted
            quoting = csv.QUOTE_ALL
        dialect = {"delimiter": delimiter, "lineterminator": ending, "quoting": quoting}
        write_text(path, [list(rows), *cells.to_numpy()], encoding, **dialect)
    else:
        write_typed(rows, path)
    stated = ["--encoding", encoding] if suffix == ".csv" and "utf-8" not in encoding else []
    assert predicted(release, path, *stated).risk.tolist() == risks


@given(
    titles=st.integers(0, 3),
    extras=st.lists(st.tuples(st.integers(2, 60), st.sampled_from("ebhrv")), max_size=8),
    footer=st.booleans(),
)
def test_rows_given_equal_rows_used_and_rows_reported(
    release, tmp_path_factory, titles, extras, footer
):
    kinds = {"e": [], "b": [""] * 6, "h": CELLS[0], "r": ["-----"], "v": [*[""] * 5, "a visit"]}
    lines = CELLS[1:]
    for place, kind in extras:
        lines.insert(place, kinds[kind])
    lines[:0] = [["Export"]] * titles + [CELLS[0]]
    lines += [["(60 rows affected)"]] * footer
    path = write_text(tmp_path_factory.mktemp("rows") / "p.csv", lines)
    found = fedgauge.assess(release, path, one_row_per_patient=True)
    reported = sum(check["count"] for check in found.checks if check["unit"] == "rows")
    assert (found.account[-2]["n_rows"], reported) == (60, len(lines) - 1 - 60)  # scored rows
    assert sum(fate["n_rows"] for fate in found.account) == len(lines) - 1


@pytest.mark.parametrize(
    "text",
    [
        TEXT + "\n(60 rows affected)\n\nCompletion time: 2024-01-05T10:00:00\n",
        TEXT.replace(",", " | ").replace("\n", "\n-----+------+---\n", 1) + "(60 rows)\n\n",
        TEXT + "\n60 rows selected.\n",
        "sep=;\n" + TEXT.replace(",", ";"),
        TEXT.replace("\n", ",\n").replace(",\n", "\n", 1),
        *(
            ROWS.set_axis(ROWS.id.to_numpy()).to_csv(
                sep=mark, index_label=False, na_rep="NA", quoting=quoting
            )
            for mark, quoting in [(" ", 2), ("\t", 2), (",", 2), (" ", 0), ("\t", 0)]
        ),
        ROWS.assign(a="x", b="y").rename(columns={"a": "comment", "b": "Comment"}).to_csv(),
        pd.concat([ROWS, ROWS.age], axis=1).to_csv(index=False),
        ROWS.assign(cost=["1,234", "1.5", "2,5"] * 20).to_csv(index=False),
        ROWS.assign(note=['5" wound', "a, b, c, d, e, f, g\nh, i, j, k, l, m, n"] * 30).to_csv(),
        ROWS.assign(id=[*ROWS.id[:-1], "total"]).to_csv(index=False),
        ROWS.assign(resection=["partial"] * 59 + ["total"]).to_csv(index=False),
    ],
    ids=range(16),
)
def test_every_patient_is_read_and_nothing_else(release, risks, tmp_path, text):
    assert predicted(release, saved(tmp_path, text)).risk.tolist() == risks


def test_what_was_left_out_is_in_the_output_the_json_and_the_report(release, tmp_path, caplog):
    path = saved(tmp_path, TEXT.replace(",,", ",NA,") + "\n(60 rows affected)\n")
    counts = assessed(release, path, "--report", tmp_path / "r.html")["counts"]
    assert (counts["blank_rows"], counts["missing_marks"]) == (2, ROWS.lab.isna().sum())
    assert "Left out 2 rows" in (tmp_path / "r.html").read_text()
    assert "Left out 2 rows" in making.command("assess", release, path).stdout
    for name in ("predict", "sample"):
        caplog.clear()
        # A study that ran in this process has taken over the log's handlers.
        assert "Left out 2 rows" in making.command(name, release, path).stderr + caplog.text


def with_notes(notes, first=False):
    rows = ROWS.assign(note=[notes.get(row, "none") for row in ROWS.index])
    return (rows.iloc[:, ::-1] if first else rows).to_csv(index=False, quoting=csv.QUOTE_NONE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_notes({9: '"dizzy'}), "line 11 opens a quote"),
        (with_notes({9: '"dizzy'}, first=True), "line 11 opens a quote"),
        (with_notes({9: '"dizzy', 10: 'cut of 5"'}), "line 11 opens a quote"),
        (with_notes({9: '"dizzy', 40: '"faint'}, first=True), "line 11 opens a quote"),
        (TEXT + "\n(412 rows affected)\n", "counts 412 rows, but it has 60"),
        (ROWS.assign(Age=1).to_csv(), 'more than one column is called "Age"'),
        (ROWS.assign(lab="1,234", age=60, noise=50).to_csv(sep=";"), '"1,234" could have a'),
        (TEXT + f"{ROWS.age.sum()},,,,,Total\n", 'line 62 has "Total" in column "id"'),
        (TEXT + "3600,,,,,Total\n60.0,,,,,Mean\n", 'line 63 has "Mean" in column "id"'),
        (TEXT.replace("\n", "\n(years),,,,,\n", 1), 'line 2: "(years)"'),
    ],
    ids=range(10),
)
def test_a_loss_is_refused_and_named(release, tmp_path, text, message):
    assert message in refusal("assess", release, saved(tmp_path, text))


def test_an_unclosed_quote_in_a_large_file(tmp_path):
    lines = "61,none\n" * 200_000
    with pytest.raises(InputError, match="line 200002 opens a quote"):
        read_table(saved(tmp_path, f'age,note\n{lines}61,"dizzy\n{lines}{lines}'))


def test_an_unquoted_decimal_comma_is_not_taken_for_row_names(tmp_path):
    with pytest.raises(InputError, match="line 2 has 4 cells"):
        read_table(saved(tmp_path, "id,age,lab\n1,61,1,5\n2,70,2,5\n3,55,0,5\n"))


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            rows.to_excel(book, sheet_name=name, index=False, header=name != "more")
    return path


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_sheets(release, risks, tmp_path, suffix):
    path = workbook(tmp_path / f"a{suffix}", north=ROWS[:20], south=ROWS[20:])
    assert '"north", "south" all hold patients' in refusal("assess", release, path)
    assert predicted(release, path, "--sheet", "South").risk.tolist() == risks[20:]
    assert fedgauge.assess(release, path, sheet="north").estimates.n[0] == 20
    assert 'Did you mean "north"' in refusal("assess", release, path, "--sheet", "nort")
    workbook(path, north=ROWS[:20], more=ROWS[20:])
    assert '"north", "more" all hold patients' in refusal("assess", release, path)
    workbook(path, codebook=pd.DataFrame({"name": list(ROWS), "meaning": "x"}), patients=ROWS)
    found = assessed(release, path)
    assert (found["n"], found["counts"]["other_sheets"]) == (60, 1)


def test_redcaps_other_events_are_no_patients(release, risks, tmp_path):
    visits = pd.DataFrame({"id": ROWS.id[::2], "redcap_event_name": "visit", "weight": 70})
    export = pd.concat([ROWS, visits]).sort_values("id", kind="stable")
    path = saved(tmp_path, export.to_csv(index=False))
    assert predicted(release, path).risk.dropna().tolist() == risks
    found = fedgauge.assess(release, export, id_column="id")
    assert found.verdict == fedgauge.assess(release, ROWS).verdict
    assert [check["count"] for check in found.checks if check["unit"] == "rows"] == [30]


def test_rows_that_cannot_be_left_out_safely(release):
    visits = pd.DataFrame({"id": ROWS.id, "redcap_repeat_instrument": "labs", "lab": 2.5})
    with pytest.raises(InputError, match='"redcap_repeat_instrument" marks 60 rows'):
        fedgauge.assess(release, pd.concat([ROWS, visits]))
    half_empty = pd.concat([ROWS, ROWS[["id"]] + "x"])
    assert fedgauge.assess(release, half_empty).reason_codes[0] == "empty_rows"
    assert fedgauge.assess(release, half_empty, accept="empty_rows").verdict != "check_data"


@pytest.mark.parametrize(
    ("encoding", "ward"),
    [
        ("cp1250", "Oddział męski"),
        ("cp1251", "Терапия"),
        ("gbk", "内科"),
        ("utf-16", "Süd"),
        ("utf-16-le", "North"),
    ],
)
def test_an_encoding_is_stated_or_asked_for(release, tmp_path, encoding, ward):
    path = saved(tmp_path, ROWS.assign(ward=ward).to_csv(index=False), encoding=encoding)
    stated = assessed(release, path, "--group-by", "ward", "--encoding", encoding)
    assert list(stated["groups"]) == [f"ward={ward}"]
    assert "state --encoding" in refusal("assess", release, path)
    assert "state --encoding" in refusal("assess", release, path, "--encoding", "ascii")
    assert '"klingon" is unknown' in refusal("assess", release, path, "--encoding", "klingon")


def test_large_ids_survive(release, tmp_path):
    ids = [None, *range(2**53 + 1, 2**53 + 60)]
    columns = ROWS.to_dict("list") | {"id": pa.array(ids), "scan": [b"\xff\x00"] * 60}
    parquet.write_table(
        pa.table(columns).drop_columns("lab").append_column("lab", pa.array(ROWS.lab)),
        tmp_path / "a.parquet",
    )
    found = predicted(release, tmp_path / "a.parquet", "--id-column", "id")
    assert found.id[1:].tolist() == list(map(str, ids[1:]))
    with pytest.raises(InputError, match="lost their last digits"):
        fedgauge.assess(release, ROWS.assign(id=pd.Series(ids, dtype=float)), id_column="id")


GRADES = {1: "mild", 2: "moderate", 3: "severe"}


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_value_labels_and_missing_codes(release, risks, tmp_path, suffix):
    rows = ROWS.assign(grade=ROWS.grade.map({v: k for k, v in GRADES.items()}))
    labels = {"grade": GRADES, "age": {int(ROWS.age[0]): "a label on one value"}}
    path = tmp_path / f"a{suffix}"
    if suffix == ".sav":
        rows, ranges = rows.fillna({"lab": 999}), {"lab": [999]}
        pyreadstat.write_sav(rows, path, variable_value_labels=labels, missing_ranges=ranges)
    else:
        rows, codes = rows.astype({"lab": object}).fillna({"lab": "a"}), {"lab": ["a"]}
        pyreadstat.write_dta(rows, path, variable_value_labels=labels, missing_user_values=codes)
    assert predicted(release, path).risk.tolist() == risks
    assert assessed(release, path)["counts"]["missing_codes"] == ROWS.lab.isna().sum()


def test_a_study_reads_value_labels_a_sheet_and_an_encoding(tmp_path):
    rows = making.patients({"Łódź": 200, "B": 150, "C": 60})

    def schema(path, **parameters):
        study = making.table_study(tmp_path, rows, **{"table": str(path)} | parameters)
        return json.dumps(making.prepare(study, "ehr").content["schema"])

    coded = rows.assign(
        grade=rows.grade.map({v: k for k, v in GRADES.items()}), label=2 - rows.label
    )
    labels = {"grade": GRADES, "label": {1: "Yes", 2: "No"}}
    pyreadstat.write_sav(coded, tmp_path / "a.sav", variable_value_labels=labels)
    clean = schema(tmp_path / "table.csv")
    assert schema(tmp_path / "a.sav") == clean
    assert schema(workbook(tmp_path / "a.xlsx", old=rows[:9], new=rows), sheet="new") == clean
    twice = rows.assign(a="x", b="y").rename(columns={"a": "note", "b": "note"})
    path = saved(tmp_path, twice.to_csv(index=False), encoding="cp1250")
    named = {"encoding": "cp1250", "federation": ["Łódź", "B"]}
    assert schema(path, exclude_columns=["note"], **named) == clean
    with pytest.raises(InputError, match='more than one column is called "note"'):
        schema(path, **named)


@pytest.mark.parametrize("suffix", [*TYPED, ".sas7bdat", ".csv.gz", ".rds"])
def test_a_damaged_file_of_any_format_is_named(release, tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(np.random.default_rng(0).bytes(3000))
    assert f"a{suffix}: " in refusal("assess", release, tmp_path / f"a{suffix}")


def test_error_cells_are_counted_and_zero_bytes_ignored(release, risks, tmp_path):
    errors = write_typed(ROWS.astype(object).fillna("#DIV/0!"), tmp_path / "a.xlsx")
    assert assessed(release, errors)["counts"]["error_cells"] == ROWS.lab.isna().sum()
    padded = saved(tmp_path, TEXT.replace("mild", "mild\0\0"))
    assert predicted(release, padded).risk.tolist() == risks


def test_a_catalog_of_format_1_is_given_the_sheet_and_the_encoding(tmp_path):
    shutil.unpack_archive(making.STORED.with_name("format_1_study.zip"), tmp_path)
    stated = {"sheet": "2024", "encoding": "cp1250"}
    entry = StudyConfigLoader(tmp_path / "conf", "base", stated, base_env="base")["catalog"]
    assert stated.items() <= entry["ehr.table"].items()

import csv
import gzip
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgauge import InputError
from fedgauge.inputs.tables.cells import categories, numbers
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.site_folders import read_site_tables
from fedgauge.inputs.tables.table import by_site, read_table, table_from_frame

values = st.lists(
    st.none() | st.integers(-(10**7), 10**7).map(lambda n: n / 100), min_size=1, max_size=12
)


def written(folder, content, name="patients.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@given(
    doses=values,
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    missing=st.sampled_from(["", "NA", "n/a", "NULL", " ", "."]),
    style=st.sampled_from(["1234.5", "1234,5", "1,234.5", "1.234,5", " 1234.5 "]),
    titles=st.sampled_from([[], [["Export of 2024"], []]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    shout=st.booleans(),
)
def test_every_spelling_reads_the_same(
    tmp_path_factory, doses, delimiter, encoding, ending, missing, style, titles, quoting, shout
):
    def spell(dose):
        text = f"{dose:,.2f}" if style[1] in ",." else f"{dose:.2f}"
        text = text.translate(str.maketrans(",.", ".,")) if style[-2] == "," else text
        return f" {text} " if style[0] == " " else text

    header, ward = (
        (["ID ", "DOSE MG", "Ward"], "SÜD ") if shout else (["id", "dose_mg", "ward"], "Süd")
    )
    rows = [
        [f"{i:03d}", missing if dose is None else spell(dose), ward] for i, dose in enumerate(doses)
    ]
    path = tmp_path_factory.mktemp("spelling") / "patients.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(
            [*titles, header, *rows, [], ["", "", ""]]
        )
    table = read_table(path, ["dose_mg", "ward"], ["id"], None if "utf-8" in encoding else encoding)
    found, text = numbers(table.column("dose_mg"))
    np.testing.assert_array_equal(found, np.array(doses, dtype=float))
    assert not text.any()
    assert categories(table.column("ward"))[1] == ["süd"]
    assert table.text("id").tolist() == [row[0] for row in rows]


@given(st.binary(max_size=200) | st.text(',;"\n\r\t a1.é', max_size=80).map(str.encode))
def test_any_bytes_are_read_or_refused_clearly(tmp_path_factory, content):
    path = written(tmp_path_factory.mktemp("bytes"), content)
    try:
        assert len(read_table(path)) > 0
    except InputError as error:
        assert "patients.csv" in str(error)


def test_dashes_and_repeated_headers_are_no_patients(tmp_path):
    table = read_table(written(tmp_path, "id,age,kind\n,-,\na,60,X.\nid,age,kind\nb,70,x\n"))
    assert table.text("id").tolist() == ["a", "b"]
    assert categories(table.column("kind"))[1] == ["x"]
    assert (
        len(read_table(written(tmp_path, "age,resection\n60,total\n65,partial\n70,total\n"))) == 3
    )


def test_a_large_file_names_a_late_fault_and_reads_a_late_accent(tmp_path):
    lines = "ward,age\n" + "north,61\n" * 40_000
    with pytest.raises(InputError, match="line 40002 has 3 cells"):
        read_table(written(tmp_path, lines + "a,b,c\n"))
    for encoding in ("utf-8", "cp1252"):
        path = written(tmp_path, (lines + "\nsüd,70\n").encode(encoding))
        table = read_table(path, encoding=encoding)
        assert (table.text("ward").iloc[-1], table.where(-1)) == ("süd", "line 40003")
    with pytest.raises(InputError, match="line 40003 cannot be read as UTF-8.*--encoding.*cp1252"):
        read_table(path)


def test_other_containers(tmp_path):
    rows = pd.DataFrame({"id": ["007", "NA"], "age": [61.5, np.nan], "smokes": [True, False]})
    rows.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    rows.to_parquet(tmp_path / "a.parquet")
    written(tmp_path, gzip.compress(rows.to_csv().encode()), "a.csv.gz")
    tables = [read_table(path, text=["id"]) for path in tmp_path.iterdir()]
    for table in [*tables, table_from_frame(rows.set_index("id"), "rows", ["id"])]:
        assert sorted(table.cells) == ["age", "id", "smokes"]
        assert table.text("id").tolist() == ["007", "NA"]
        np.testing.assert_array_equal(
            [numbers(table.column(name))[0] for name in ("age", "smokes")], [[61.5, np.nan], [1, 0]]
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no patients"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5", "line 3 has 2 cells"),
        ("a,A\n1,2\n", "more than one column"),
        ('a,b\n"1,234",2\n', "decimal comma or a thousands mark"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, content)).column("a")


def test_site_names_stay_text_and_a_folder_works_too(tmp_path):
    table = read_table(written(tmp_path, "center,x\n007,1\n7,2\nNA,3\n"), text=["center"])
    assert list(by_site(table, "center")) == ["007", "7", "NA"]
    assert list(read_site_tables(tmp_path, [], [])[0]) == ["patients"]
    with pytest.raises(InputError, match='no column "centre".*Did you mean "center"'):
        by_site(table, "centre")


def test_names_that_look_the_same_are_one_name(tmp_path):
    names = ["S\u00fcd", "Su\u0308d", "S\u00fcd\0", "\u200eS\u00fcd ", "\x1b[32mS\u00fcd\x1b[0m"]
    path = written(tmp_path, "center,x\n" + "".join(f"{name},1\n" for name in names))
    table = read_table(path, text=["center"])
    assert {name: len(rows) for name, rows in by_site(table, "center").items()} == {"S\u00fcd": 5}
    assert table.exact_text("center").nunique() == 5


def test_two_spellings_of_a_site_are_refused(tmp_path):
    table = read_table(written(tmp_path, "center,x\nNorth,1\nNORTH,2\n"), text=["center"])
    with pytest.raises(InputError, match=r'"North" and "NORTH" \(line 3\) look alike'):
        by_site(table, "center")


def test_outcome_codes():
    def read(cells, **codes):
        return (
            Outcome(column="y", **codes)
            .read(table_from_frame(pd.DataFrame({"y": cells, "x": 1}), "rows"))
            .tolist()
        )

    assert read(["Yes", "no", None, "TRUE", "0.0"]) == [1, 0, -1, 1, 0]
    assert read([1, 2, 3, 9], positive=["1", "2"], negative=["3"]) == [1, 1, 0, -1]
    assert read(["dead", "alive"], positive=["Dead"]) == [1, 0]
    with pytest.raises(InputError, match=r'row 3: "2".*positive_labels'):
        read([0, 1, 2])


def test_binary_columns_in_parquet_are_text(tmp_path):
    columns = {"ward": ["Süd".encode(), None], "score": [b"0.25", b"0.5"], "scan": [b"\xff", b"a"]}
    rows = pd.DataFrame(columns, index=pd.RangeIndex(7, 9, name="id"))
    rows.assign(day=[date(2024, 1, 31), None]).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.text("ward").tolist() == ["Süd", ""]
    assert numbers(table.column("score"))[0].tolist() == [0.25, 0.5]
    assert table.text("id").tolist() == ["7", "8"]
    assert table.text("day").tolist() == ["2024-01-31", ""]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_with_two_data_sets(tmp_path, version):
    parts = []
    for name in ("PATIENTS", "VISITS"):
        rows = pd.DataFrame({"age": [61.0, 70.0]})
        pyreadstat.write_xport(
            rows, tmp_path / "a.xpt", table_name=name, file_format_version=version
        )
        parts.append((tmp_path / "a.xpt").read_bytes())
    assert len(read_table(tmp_path / "a.xpt")) == 2
    library_header = 240
    with pytest.raises(InputError, match='data sets "PATIENTS", "VISITS"'):
        read_table(written(tmp_path, parts[0] + parts[1][library_header:], "a.xpt"))


def test_a_second_header_in_another_order(tmp_path):
    with pytest.raises(InputError, match="several tables: line 3"):
        read_table(written(tmp_path, "age,pulse\n61,80\npulse,age\n75,70\n"))


def test_spaces_between_numbers_with_decimal_commas(tmp_path):
    path = written(tmp_path, "age lab dose\n61,0 1,5 0,25\n70,0 2,5 0,75\n")
    assert numbers(read_table(path, ["age", "lab"]).column("lab"))[0].tolist() == [1.5, 2.5]

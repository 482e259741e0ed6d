"""A value that comes with its type arrives unchanged, whatever the other columns hold."""

import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.tables.cells import categories, numbers
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.sources import load_table
from tools.postgres import running_postgres

MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))
VALUES = {
    "number": st.floats(-1e30, 1e30) | st.integers(1000, 9999).map(lambda n: n / 1000),
    "count": st.integers(-(2**63), 2**63 - 1),
    "ph": st.decimals(1, 9, places=3),
    "flag": st.booleans(),
    "day": MOMENTS.map(datetime.date),
    "moment": MOMENTS.map(lambda moment: moment.replace(microsecond=0)),
    "stay": st.integers(0, 10**7).map(lambda seconds: timedelta(seconds=seconds)),
}
NEIGHBOURS = st.sampled_from(["4,2", "1.234,5", "1,234.5", "1,234", "7.301", "a, b", "12%", "t"])
ROWS = st.lists(
    st.fixed_dictionaries(
        {name: st.none() | kind for name, kind in VALUES.items()} | {"other": NEIGHBOURS}
    ),
    min_size=1,
    max_size=5,
)


def through_frame(columns, folder):
    return load_table(pd.DataFrame(columns, dtype=object)), list(VALUES)


def through_parquet(columns, folder):
    parquet.write_table(pa.table(columns), folder / "a.parquet")
    return load_table(folder / "a.parquet"), list(VALUES)


def through_sqlite(columns, folder):
    """SQLite has only numbers and text."""
    kept = ["number", "count", "ph", "flag"]
    columns = columns | {"ph": [value and float(value) for value in columns["ph"]]}
    with closing(sqlite3.connect(folder / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (number, count, ph NUMERIC, flag, other)")
        rows = zip(*(columns[name] for name in [*kept, "other"]), strict=True)
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
    return load_table(f"sqlite:///{folder}/a.db", query="SELECT * FROM t"), kept


def through_spss(columns, folder):
    """SPSS has only floats and text. It counts time in seconds, from 14 October 1582."""

    def number(value):
        if isinstance(value, date):
            value = (datetime.fromisoformat(value.isoformat())) - datetime(1582, 10, 14)
        return value.total_seconds() if isinstance(value, timedelta) else value

    kept = [name for name in VALUES if name != "count"]
    frame = pd.DataFrame({name: list(map(number, columns[name])) for name in kept}, dtype=float)
    formats = {"day": "DATE11", "moment": "DATETIME20", "stay": "DTIME12"}
    frame = frame.assign(other=columns["other"])
    pyreadstat.write_sav(frame, folder / "a.sav", variable_format=formats)
    return load_table(folder / "a.sav"), kept


@pytest.mark.parametrize("through", [through_frame, through_parquet, through_sqlite, through_spss])
@settings(max_examples=25)
@given(rows=ROWS)
def test_every_typed_value_arrives_unchanged(tmp_path_factory, through, rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    table, kept = through(columns, tmp_path_factory.mktemp("typed"))
    comparable = {"ph": float, "day": pd.Timestamp}
    for name in kept:
        convert = comparable.get(name, lambda value: value)
        found = [None if pd.isna(cell) else cell for cell in table.column(name).tolist()]
        assert found == [None if value is None else convert(value) for value in columns[name]]


def test_typed_numbers_among_text_stay_as_they_are(tmp_path):
    rows = pd.DataFrame(
        {
            "ph": [7.301, 7.412, 7.355],
            "mixed": [7.301, "<6,8", "NA"],
            "unclear": [7.301, "1,234", 2],
            "potassium": ["4,2", "3,9", "1.234"],
        }
    )
    rows.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (ph, mixed, unclear, potassium)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows.to_numpy().tolist())
    from_query = load_table(f"sqlite:///{tmp_path}/a.db", query="SELECT * FROM t")
    for table in (load_table(rows), load_table(tmp_path / "a.xlsx"), from_query):
        found = [numbers(table.column(name))[0] for name in ("ph", "mixed", "potassium")]
        np.testing.assert_array_equal(found, [rows.ph, [7.301, 6.8, np.nan], [4.2, 3.9, 1234]])
        with pytest.raises(InputError, match='"1,234" could have a decimal comma'):
            table.column("unclear")


def test_long_whole_decimals_keep_their_digits(tmp_path):
    ids = {"short": [Decimal("9007199254740993"), None], "long": [Decimal(10**25 + 1), Decimal(7)]}
    parquet.write_table(pa.table(ids), tmp_path / "a.parquet")
    for table in (load_table(pd.DataFrame(ids)), load_table(tmp_path / "a.parquet")):
        assert table.text("short").tolist() == ["9007199254740993", ""]
        assert table.text("long").tolist() == [str(10**25 + 1), "7"]


def test_single_precision_counts_as_it_is_displayed():
    column = load_table(pd.DataFrame({"x": np.float32([0.7, 0.1])})).column("x")
    assert column.dtype == np.float32
    assert (numbers(column)[0].tolist(), categories(column)[1]) == ([0.7, 0.1], ["0.1", "0.7"])


def test_a_date_is_the_local_day_and_no_number():
    late = datetime(2024, 1, 31, 23, 30)
    zones = [timezone(timedelta(hours=-5)), UTC]
    columns = {
        "one_zone": [late.replace(tzinfo=zones[0])] * 2,
        "two_zones": [late.replace(tzinfo=zone) for zone in zones],
        "mixed": [late.date(), late],
    }
    table = load_table(pd.DataFrame(columns, dtype=object))
    for name in columns:
        assert read_dates(table, name, None, date(2025, 1, 1))[0].tolist() == [late.date()] * 2
        assert numbers(table.column(name))[1].all()
    assert table.column("mixed").tolist() == [datetime(2024, 1, 31), late]


@pytest.mark.parametrize(
    "spelling",
    [
        ("f", "t"),
        (" f", " t"),
        ("F", "T"),
        (b"\0", b"\1"),
        ("\0", "\1"),
        ("b'0'", "b'1'"),
        ("0x00", "0x01"),
    ],
)
def test_booleans_as_databases_export_them(tmp_path, spelling):
    rows = pd.DataFrame({"x": 1, "y": [*spelling, None, spelling[0]]})
    tables = [load_table(rows)]
    if isinstance(spelling[0], str):
        (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"1,{y}\n" for y in rows.y.fillna("")))
        tables.append(load_table(tmp_path / "a.csv"))
    for table in tables:
        assert Outcome(column="y").read(table).tolist() == [0, 1, -1, 0]
        flags = numbers(table.column("y"), measured=True)[0]
        np.testing.assert_array_equal(flags, [0, 1, np.nan, 0])


def test_letters_that_are_categories_stay_so():
    for cells in (["F", "F"], ["F", "M"], ["f", "t", "x"]):
        assert numbers(pd.Series(cells), measured=True)[1].all()
    assert categories(pd.Series(["f", "f"]), ["f", "m"])[1] == ["f"]
    codes, keys = categories(pd.Series([True, False]), ["f", "t"])
    assert [keys[code] for code in codes] == ["t", "f"]


def test_no_unused_column_stops_a_command(tmp_path):
    rng = np.random.default_rng(0)
    n = 300
    score = rng.random(n)
    label = rng.random(n) < score
    steps = rng.integers(7, size=n)
    arrays = {
        "score": score,
        "label": label,
        "lists": [["a", "b"]] * n,
        "records": [{"a": 1, "b": "x"}] * n,
        "pairs": pa.array([[("a", 1)]] * n, pa.map_(pa.string(), pa.int8())),
        "far": pa.array(steps * 10**7, pa.int32()).cast(pa.date32()),
        "zone": pa.array(steps, pa.timestamp("s", "Nowhere/Known")),
        "moment": pa.array(steps, pa.timestamp("ns", "Europe/Paris"), mask=steps < 5),
        "clock": pa.array(steps, pa.time64("ns")),
        "stay": pa.array(steps, pa.duration("s"), mask=steps < 5),
        "count": pa.array(steps, pa.int8(), mask=steps < 5),
        "flag": pa.array(steps > 5, mask=steps < 5),
        "half": np.float16(steps),
        "key": pa.array([uuid.UUID(int=k).bytes for k in range(n)], pa.uuid()),
        "nothing": pa.nulls(n),
    }
    parquet.write_table(pa.table(arrays), tmp_path / "a.parquet", row_group_size=100)
    frame = pd.DataFrame(
        {"score": score, "label": label, "broken": pd.Series(["\ud800"] * n, dtype=object)}
    )
    frame = frame.assign(vector=list(rng.random((n, 3))), z=1j, band=pd.cut(rng.random(n), 3))
    for data in (tmp_path / "a.parquet", frame):
        found = fedgauge.validate(data).estimates.query("metric == 'auc'").estimate.item()
        assert found == pytest.approx(roc_auc_score(label, score))
        assert "score" in fedgauge.plan(data)
        assert len(fedgauge.sample(data, n=20)) == 20
    fedgauge.make_release(tmp_path / "a.parquet", tmp_path / "release")
    with pytest.raises(InputError, match='"lists" holds lists or records'):
        fedgauge.validate(tmp_path / "a.parquet", group_by="lists")


def test_text_in_sqlite_that_is_not_utf_8(tmp_path):
    sqlite3.connect(tmp_path / "a.db").close()
    table = load_table(f"sqlite:///{tmp_path}/a.db", query="SELECT 1 a, CAST(x'ff' AS TEXT) b")
    assert table.column("a").tolist() == [1]
    with pytest.raises(InputError, match='"b" holds damaged values'):
        table.column("b")


@pytest.mark.long
def test_postgresql_types():
    query = """SELECT * FROM (VALUES
        (7.301, '4,2', interval '30 hours', B'1', 'infinity'::timestamp, ARRAY[1], '24:00'::time),
        (7.412, '3,9', NULL, B'0', '2024-01-31', ARRAY[2], '08:00')
    ) AS t(ph, potassium, stay, flag, valid_to, list, clock)"""
    with running_postgres("hunter2x") as url:
        table = load_table(url, query=query)
    assert table.column("ph").tolist() == [7.301, 7.412]
    assert table.column("stay").iloc[0] == timedelta(hours=30)
    assert Outcome(column="flag").read(table).tolist() == [1, 0]
    days = read_dates(table, "valid_to", None, date(2025, 1, 1))[0]
    assert days.tolist() == [None, date(2024, 1, 31)]

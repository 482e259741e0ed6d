"""A query gives the table that an export would, and its password is never shown."""

import logging
import re
import sqlite3
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from fedgauge import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables import databases
from fedgauge.inputs.tables.cells import categories, numbers
from fedgauge.inputs.tables.sources import load_table
from fedgauge.store.sites import SiteStores
from tests import making
from tools.postgres import running_postgres

ROWS = making.new_site(60)[0]
EVERYTHING = "SELECT * FROM patients"
PASSWORD = "hunter2x"


@pytest.fixture
def url(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        ROWS.to_sql("patients", connection, index=False)
    return f"sqlite:///{tmp_path / 'a.db'}"


def assert_holds_the_patients(table):
    assert table.text("id").tolist() == ROWS.id.tolist()
    for name in ("age", "lab", "noise"):
        np.testing.assert_array_equal(numbers(table.column(name))[0], ROWS[name])
    codes, keys = categories(table.column("grade"))
    assert [keys[code] for code in codes] == ROWS.grade.tolist()


def refusal(url, query=EVERYTHING):
    """All that a traceback of the error could show."""
    with pytest.raises(InputError) as caught:
        load_table(url, query=query)
    assert caught.value.__context__ is None
    return "".join(traceback.format_exception_only(caught.value))


def test_a_file_a_frame_and_a_query_give_one_table(url, tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "_BATCH_ROWS", 7)
    ROWS.to_csv(tmp_path / "a.csv", index=False)
    assert_holds_the_patients(load_table(url, query=EVERYTHING))
    assert_holds_the_patients(load_table(str(tmp_path / "a.csv")))
    assert_holds_the_patients(load_table(ROWS))


@pytest.mark.parametrize("batch", [1, 100])
def test_types_that_change_from_row_to_row(url, monkeypatch, batch):
    monkeypatch.setattr(databases, "_BATCH_ROWS", batch)
    rows = "(NULL, 1, x'6162'), (9007199254740993, 2.5, 'a:b %s'), (7, 'NA', NULL)"
    table = load_table(url, query=f"WITH t(id, dose, note) AS (VALUES {rows}) SELECT * FROM t")
    assert table.text("id").tolist() == ["", "9007199254740993", "7"]
    np.testing.assert_array_equal(numbers(table.column("dose"))[0], [1, 2.5, np.nan])
    assert table.text("note").tolist() == ["ab", "a:b %s", ""]


@pytest.mark.parametrize("query", ["DROP TABLE patients", "DELETE FROM patients RETURNING *"])
def test_a_query_changes_nothing(url, query):
    assert "the query failed" in refusal(url, query)
    assert len(load_table(url, query=EVERYTHING)) == 60


def test_mistakes_are_named(url, tmp_path, monkeypatch):
    assert "need a query" in refusal(url, None)
    assert "not a URL" in refusal(ROWS)
    assert "not a URL" in refusal(tmp_path / "a.db")
    assert f"the URL {url} and a query" in refusal(tmp_path / "a.db", None)
    assert "no such table: people" in refusal(url, "SELECT * FROM people")
    assert "no patients" in refusal(url, f"{EVERYTHING} WHERE age < 0")
    assert "no such file" in refusal(url + "x")
    assert not (tmp_path / "a.dbx").exists()
    monkeypatch.setattr(limits, "ROWS", limits.Limit(50, "rows", "Split it"))
    assert "the limit is 50" in refusal(url)


@pytest.mark.parametrize(
    ("data", "query"),
    [
        (f"nosuch://ann:{PASSWORD}@127.0.0.1/db", None),
        (f"nosuch://ann:{PASSWORD}@127.0.0.1/db", EVERYTHING),
        (f"nosuch://ann:a@{PASSWORD}@127.0.0.1/db", EVERYTHING),
        (f"nosuch://ann:a@b/{PASSWORD}@127.0.0.1/db", EVERYTHING),
        (f"nosuch://ann:{PASSWORD}/db", EVERYTHING),
        (f"nosuch://127.0.0.1:1/db?password=a@{PASSWORD}", EVERYTHING),
        (f"nosuch://127.0.0.1/db?password={PASSWORD}", EVERYTHING),
        (f"nosuch:/ann:{PASSWORD}@127.0.0.1/db", EVERYTHING),
        (f"sqlite://ann:{PASSWORD}@/db?uri=true", EVERYTHING),
        (Path(f"nosuch://ann:{PASSWORD}@127.0.0.1/db"), None),
    ],
    ids=range(10),
)
def test_no_mistake_shows_the_password(data, query):
    assert PASSWORD not in refusal(data, query)


@pytest.mark.parametrize(
    "written",
    [
        f"nosuch://ann:{PASSWORD}%2F@127.0.0.1/db",
        f"nosuch://127.0.0.1/db?access_token={PASSWORD}",
        f"nosuch:///?odbc_connect=UID%3Dann%3BPWD%3D%7Ba%3B{PASSWORD}%7D",
    ],
    ids=range(3),
)
def test_a_driver_that_quotes_the_password(written, monkeypatch):
    def fail(url, **options):
        raise RuntimeError(f"bad login {url.password} {dict(url.query)} {written}")

    monkeypatch.setattr(sqlalchemy, "create_engine", fail)
    message = refusal(written)
    assert "bad login" in message
    assert PASSWORD not in message


@pytest.mark.long
def test_postgresql(caplog):
    caplog.set_level(logging.DEBUG)
    with running_postgres(PASSWORD) as url:
        ROWS.to_sql("patients", url, index=False)
        table = load_table(url, query=f"{EVERYTHING} WHERE id LIKE 'P%' ORDER BY id;")
        assert_holds_the_patients(table)
        assert table.source == "postgresql://127.0.0.1/postgres"
        typed = load_table(
            url,
            query="SELECT 0.10::numeric AS score, 123456789012345678901::numeric AS id, "
            "true AS label, date '2024-03-31' AS day, 'ab'::bytea AS note, 0.1::real AS lab",
        )
        expected = ["0.1", "123456789012345678901", "True", "2024-03-31", "ab", "0.1"]
        assert [typed.text(name).item() for name in typed.cells] == expected
        wrong = refusal(url.replace(PASSWORD, f"{PASSWORD}y"))
        assert "password authentication failed" in wrong
        assert 'relation "people" does not exist' in refusal(url, "SELECT * FROM people")
        refusal(url, "DELETE FROM patients RETURNING *")
        assert len(pd.read_sql(EVERYTHING, url)) == 60
    assert PASSWORD not in wrong + caplog.text


@pytest.mark.long
def test_ctrl_c_stops_postgresql_too(monkeypatch):
    asleep = "SELECT count(*) n FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    def wait_for(count):
        for _ in range(300):
            if pd.read_sql(asleep, url).n.item() == count:
                return
            time.sleep(0.1)
        pytest.fail(f"The server never had {count} sleeping queries.")

    def interrupted(work):
        ThreadPoolExecutor().submit(work)
        wait_for(1)
        raise KeyboardInterrupt

    monkeypatch.setattr(databases, "interruptibly", interrupted)
    with running_postgres(PASSWORD) as url:
        with pytest.raises(KeyboardInterrupt):
            load_table(url, query="SELECT pg_sleep(100)")
        wait_for(0)


@pytest.mark.long
def test_a_study_reads_postgresql_as_the_docs_say(project, monkeypatch):
    docs = (Path(__file__).parents[3] / "docs" / "data.md").read_text()
    (project / "conf/warehouse").mkdir()
    for name, text in re.findall(r"```yaml\n# (conf/warehouse/\S+)\n(.*?)```", docs, re.DOTALL):
        (project / name).write_text(text)
    arguments = ("--env", "warehouse", "--pipeline", "data_prep")
    with running_postgres(PASSWORD) as url:
        rows = making.patients().reset_index(names="patient_id")
        rows["outcome"] = rows.pop("label").map({1: "Dead", 0: "Alive"})
        rows.to_sql("admissions", url, index=False)
        monkeypatch.setenv("WAREHOUSE_URL", url)
        shown = making.kedro_run(project, *arguments)
        monkeypatch.setenv("WAREHOUSE_URL", url.replace(PASSWORD, f"{PASSWORD}y"))
        shown += making.kedro_run(project, *arguments, status=2)
    sites = SiteStores(project / "data/sites/ehr")
    assert {name: len(site.table()) for name, site in sites.items()} == making.SIZES
    assert "password authentication failed" in shown
    assert PASSWORD not in shown
    for file in filter(Path.is_file, project.rglob("*")):
        assert PASSWORD.encode() not in file.read_bytes(), file

"""No password is shown or written, however its connection string is spelt and wherever it is."""

import os
import signal
import sqlite3
import threading

import pandas as pd
import pytest
import sqlalchemy

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.connection_strings import may_hold_password, without_passwords
from fedgauge.inputs.tables import databases
from fedgauge.inputs.tables.sources import load_table
from tests.inputs.exports import refusal

PASSWORD = "S3cretPw"
ROWS = pd.DataFrame({"score": [0.1, 0.9] * 50, "label": [0, 1] * 50})
# No dialect is called "nosuch", so none of these leads to a connection.
STRINGS = [
    f"nosuch://scott:{PASSWORD}@127.0.0.1:1521/ehr",
    f"nosuch://scott/{PASSWORD}@127.0.0.1:1521/ehr",
    f"nosuch://scott/{PASSWORD}:x@127.0.0.1/ehr",
    f"nosuch:///scott/{PASSWORD}@127.0.0.1",
    f"nosuch://127.0.0.1/ehr;UID=sa;PWD={PASSWORD}",
    f"nosuch://127.0.0.1;database=ehr;user=sa;password={PASSWORD}",
    f"nosuch://127.0.0.1/ehr&password={PASSWORD}",
    f"nosuch://127.0.0.1/ehr?sig={PASSWORD}",
    f"nosuch://scott:{PASSWORD}",
    f"jdbc:nosuch:thin:scott/{PASSWORD}@127.0.0.1:1521:ehr",
    f"'nosuch://scott:{PASSWORD}@127.0.0.1/ehr'",
    f"scott/{PASSWORD}@127.0.0.1:1521/ehr",
    f"scott:{PASSWORD}@tcp(127.0.0.1)/ehr",
    f"Server=127.0.0.1;Uid=sa;Pwd={{{PASSWORD}}}",
    f"host=127.0.0.1 password = {PASSWORD}",
]
PLACES = [
    lambda text: fedgauge.validate(text),
    lambda text: fedgauge.validate(text, query="SELECT 1"),
    lambda text: fedgauge.sample(text, query="SELECT 1"),
    lambda text: fedgauge.assess(text, ROWS),
    lambda text: fedgauge.sample(text, ROWS),
    lambda text: fedgauge.estimate(text),
    lambda text: fedgauge.pool([text]),
    lambda text: fedgauge.pool(["a.json"], release=text, output="new"),
    lambda text: fedgauge.make_release(ROWS, text),
    lambda text: fedgauge.sample(ROWS, output=text),
    lambda text: fedgauge.validate(ROWS, plan=text),
    lambda text: fedgauge.validate(ROWS, plan={"threshold": text}),
    *(
        lambda text, name=name: fedgauge.validate(ROWS, **{name: text})
        for name in ("labels", "report", "id_column", "group_by", "confidence", "site")
    ),
]


@pytest.mark.parametrize("text", STRINGS, ids=range(len(STRINGS)))
def test_no_place_shows_or_writes_the_password(text, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for place in PLACES:
        with pytest.raises(InputError) as caught:
            place(text)
        assert PASSWORD not in str(caught.value) + caplog.text
    assert not list(tmp_path.iterdir())
    assert PASSWORD not in without_passwords(f"Unexpected ({text!r})", [f"--port={text}"])


def test_ordinary_arguments_are_not_taken_for_connection_strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "pwd=1.csv").touch()
    for text in (
        *("out/ann@2024.html", "pwd=1.csv", "/data/ann@ward/a.csv", r"C:\data\ann@ward.csv"),
        *("age:50,65", "sqlite:///p.db", "See https://example.org/model.", "Ask: ann@example.org"),
    ):
        assert not may_hold_password(text), text


@pytest.mark.parametrize(
    "url",
    [
        r"mssql+pyodbc://ann:a%40b@db.example.org\EHR/Ward 7?driver=ODBC+Driver+18",
        "postgresql://ann:a/b;c=d@[::1]:5432/ehr",
        "postgresql://ann@/ehr?host=/run/postgresql",
        r"sqlite:///C:\data\p.db",
    ],
)
def test_usual_urls_are_understood(url):
    assert databases._parse_url(url) == sqlalchemy.make_url(url)


def test_ctrl_c_stops_a_query(tmp_path, monkeypatch):
    sqlite3.connect(tmp_path / "a.db").close()
    workers = []

    def press_ctrl_c():
        workers.append(threading.current_thread())
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(
        databases, "_prepare_sqlite", lambda driver: driver.create_function("go", 0, press_ctrl_c)
    )
    endless = "WITH t(n) AS (SELECT go() UNION ALL SELECT n FROM t) SELECT count(*) FROM t"
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            load_table(f"sqlite:///{tmp_path}/a.db", query=endless)
    finally:
        signal.signal(signal.SIGINT, earlier)
    workers[0].join(30)
    assert not workers[0].is_alive()


@pytest.mark.parametrize(
    "arguments",
    [[], ["validate", "a.csv"], ["validate", "a.csv", "--format"], ["label", "a.csv", "--port"]],
)
def test_a_usage_error_does_not_show_the_password(arguments):
    message = refusal(*arguments, STRINGS[0])
    assert "***" in message
    assert PASSWORD not in message

"""A study on a table in a database, set up as docs/data.md says. All data here are simulated."""

import re
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from kedro.framework.startup import bootstrap_project
from kedro.io import DatasetError

from fedgauge import InputError
from fedgauge.datasets.catalog_table import CatalogTableDataset
from fedgauge.parameters.study import Study
from fedgauge.project.config import load_data_fingerprint
from tests import making

PASSWORD = "Tr0ub4dor-and-3"
SETTINGS = "federation_size: 3\nehr: {rounds: 2}\nofa: {rounds: 1, epochs: 1}\n"
DOCUMENTED = re.findall(
    r"```yaml\n# (conf/warehouse/\S+)\n(.*?)```",
    (Path(__file__).parents[2] / "docs/data.md").read_text("utf-8"),
    re.DOTALL,
)


@pytest.fixture
def rows():
    rows = making.patients()
    rows.insert(0, "patient_id", [f"MRN{number:06d}" for number in range(len(rows))])
    return rows.assign(outcome=rows.pop("label").map({1: "Dead", 0: "Alive"}))


@pytest.fixture
def database(project, rows, monkeypatch):
    """SQLite takes no password, so the URL holds one as an option, which SQLite ignores."""
    assert len(DOCUMENTED) == 3
    (project / "conf/warehouse").mkdir()
    for name, text in DOCUMENTED:
        (project / name).write_text(text + (SETTINGS if "parameters" in name else ""))
    file = project.parent / "warehouse.db"
    with closing(sqlite3.connect(file)) as connection:
        rows.to_sql("admissions", connection, index=False)
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///file:{file}?uri=true&password={PASSWORD}")
    return file


def execute(database, sql):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(sql)


def files_with(text, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file.relative_to(folder) for file in files if text.encode() in file.read_bytes()]


@pytest.mark.long
def test_a_query_gives_the_results_of_a_file_and_its_password_is_kept_nowhere(
    project, database, rows, tmp_path
):
    console = making.kedro_run(project, "--env", "warehouse")
    found = pd.read_csv(project / "data/08_reporting/ehr/estimates.csv")
    as_file = making.run_table(
        tmp_path / "file",
        rows.assign(label=(rows.outcome == "Dead").astype(int)).drop(columns="outcome"),
        id_column="patient_id",
        federation_size=3,
        ehr={"rounds": 2},
        ofa={"rounds": 1, "epochs": 1},
    ).estimates()
    for column in ("estimate", "truth"):
        assert found[column].to_numpy() == pytest.approx(as_file[column].to_numpy(), nan_ok=True)
    assert not found.simulated.any()
    assert not (project / "data/08_reporting/images").exists()
    assert "Invented patients" in (
        project / "data/08_reporting/ehr/example_assessment.html"
    ).read_text("utf-8")
    assert {file.parts[:2] for file in files_with("MRN0", project)} <= {("data", "sites")}

    execute(database, "DROP TABLE admissions")
    failed = making.kedro_run(project, "--env", "warehouse", "--params", "seed=1", status=2)
    assert "no such table: admissions" in failed.splitlines()[-1]
    assert PASSWORD not in console + failed
    assert files_with(PASSWORD, project) == []

    client = mlflow.MlflowClient(f"sqlite:///{project / 'mlflow.db'}")
    second, first = client.search_runs([client.get_experiment_by_name("fedgauge").experiment_id])
    assert second.info.status == "FAILED"
    assert second.info.run_name.startswith("seed=1, table=admissions")
    (recorded,) = first.inputs.dataset_inputs
    assert (recorded.dataset.name, len(recorded.dataset.digest)) == ("admissions", 24)


def test_the_fingerprint_follows_the_rows(project, database):
    bootstrap_project(project)
    before = load_data_fingerprint(project, "warehouse", {}, "ehr")
    assert load_data_fingerprint(project, "warehouse", {}, "ehr") == before
    execute(database, "UPDATE admissions SET outcome = 'Unknown' WHERE rowid = 7")
    assert load_data_fingerprint(project, "warehouse", {}, "ehr") != before


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("parameters.yml", "seed: 1", '"table" is not set'),
        ("credentials.yml", "other: {con: x}", "are not in .*warehouse/credentials.yml"),
        ("credentials.yml", "warehouse: {con: '${oc.env:NO_SUCH_URL}'}", "environment variable"),
        ("credentials.yml", f"warehouse: {{con: 'a://b:${{{PASSWORD}@c'}}", "%24%7B"),
    ],
)
def test_an_incomplete_study_is_explained(project, database, file, text, message):
    (project / "conf/warehouse" / file).write_text(text)
    bootstrap_project(project)
    with pytest.raises(InputError, match=message) as raised:
        load_data_fingerprint(project, "warehouse", {}, "ehr")
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "credentials",
    [
        {"con": f"sqlite:///:memory:?password={PASSWORD}"},
        {"con": f"sqlite://user:{PASSWORD}@/x.db"},
        {"con": f"unknown://user:a@{PASSWORD}@localhost/db"},
        {"con": f"unknown:/user:{PASSWORD}"},
        {"con": "sqlite://", "connect_args": {"password": PASSWORD}},
    ],
)
@pytest.mark.filterwarnings("ignore:Query string argument")
def test_no_error_quotes_the_password(credentials):
    sql = f'SELECT * FROM "{PASSWORD}"'  # makes the driver's error hold the password
    entry = {"type": "pandas.SQLQueryDataset", "sql": sql, "credentials": credentials}
    with pytest.raises(DatasetError) as raised:
        CatalogTableDataset(entry).load()
    assert isinstance(raised.value.__cause__, InputError)
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_a_url_is_refused_as_a_parameter_without_being_quoted():
    with pytest.raises(InputError, match="docs/data.md") as raised:
        Study.parse({"table": f"postgresql://user:{PASSWORD}@localhost/db"})
    assert PASSWORD not in str(raised.value)

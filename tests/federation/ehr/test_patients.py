"""A study asks who its patients are, as the commands do, and only the data's owner may answer."""

import numpy as np
import pandas as pd
import pytest

from fedgauge.errors import InputError
from fedgauge.federation import client_app
from fedgauge.federation.messages import Envelope, Header
from fedgauge.federation.partition import partition_table
from fedgauge.federation.runtime import site_setup
from fedgauge.federation.site import HelloRequest
from fedgauge.inputs.tables.table import by_site, read_table, table_from_frame
from fedgauge.parameters.study import Study
from tests import making

PATIENTS = making.patients(dict.fromkeys("ABCDEFGHIJKL", 100))


def visits(column, restart=False):
    """Three rows for each patient, of which only the column "noise" differs."""
    ids = PATIENTS.groupby("center").cumcount() if restart else PATIENTS.index
    rows = pd.concat([PATIENTS.assign(**{column: ids})] * 3, ignore_index=True)
    return rows.assign(noise=np.random.default_rng(0).normal(size=len(rows)).round(3))


def counted(folder, rows, **parameters):
    stage = making.prepare(making.table_study(folder, rows, **parameters), "ehr")
    return stage.content["roster"]["sites"]["A"]["n"]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("in_files", [False, True])
def test_a_column_that_groups_the_rows_raises_a_question(restart, in_files):
    table = table_from_frame(visits("fallnummer", restart), "rows")
    with pytest.raises(InputError, match=r'"fallnummer".*"id_column".*one_row_per_patient: true'):
        partition_table(by_site(table, "center") if in_files else table, Study())


def test_either_answer_is_followed(tmp_path):
    rows = visits("fallnummer")
    assert counted(tmp_path / "a", rows, id_column="fallnummer") == 100
    stated = {"one_row_per_patient": True, "exclude_columns": ["fallnummer"]}
    assert counted(tmp_path / "b", rows, **stated) == 300
    with pytest.raises(InputError, match="contradicts"):
        counted(tmp_path / "c", rows, id_column="fallnummer", one_row_per_patient=True)


def test_a_default_name_is_the_id_unless_it_is_overruled(tmp_path):
    rows, excluded = visits("patient"), {"exclude_columns": ["patient"]}
    assert counted(tmp_path / "a", rows, **excluded) == 100
    assert counted(tmp_path / "b", rows, one_row_per_patient=True, **excluded) == 300


def check_site(folder, rows, *flags):
    rows.query("center == 'A'").to_csv(folder / "a.csv", index=False)
    data = ["--table", folder / "a.csv", "--store", folder / "store"]
    return making.command("site", "A", "--role", "outside", *data, "--check", *flags)


def test_a_site_asks_its_operator(tmp_path):
    rows = visits("fallnummer")
    rows.to_csv(tmp_path / "all.csv", index=False)
    settings = ("A", "outside", tmp_path / "all.csv", "label", None, None, None)
    with pytest.raises(InputError, match=r'"fallnummer".*--id-column.*--one-row-per-patient'):
        list(site_setup.load_table(tmp_path / "store", *settings))
    assert "100 patients in 300" in check_site(tmp_path, rows, "--id-column", "fallnummer").stdout
    assert "300 patients," in check_site(tmp_path, rows, "--one-row-per-patient").stdout


@pytest.mark.parametrize(("flags", "n"), [((), 100), (("--one-row-per-patient",), 300)])
def test_a_coordinator_cannot_answer_for_a_site(tmp_path, flags, n):
    check_site(tmp_path, visits("patient"), *flags)
    header = Header(track="ehr", step="hello", key="", study={"one_row_per_patient": not flags})
    request = Envelope.around(HelloRequest(details=True), header)
    reply = client_app.reply_to(header, request, {"ehr": str(tmp_path / "store" / "ehr")})
    assert reply.body["n"] == n


@pytest.mark.parametrize("name", ["ist_hospital", "ist_country", "eicu_demo", "uci_heart"])
def test_the_public_studies_raise_no_question(real_data, name):
    assert partition_table(read_table(real_data / f"tables/{name}.csv.gz", [], []), Study())

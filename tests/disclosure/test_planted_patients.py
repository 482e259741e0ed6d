"""Plant a patient with many rows and unique values, and search every byte that leaves for them."""

import json

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.estimators.classifier.probe import FeatureSums
from fedgauge.federation import client_app
from fedgauge.federation.messages import Empty, Envelope, Header
from fedgauge.federation.permissions import Permissions
from fedgauge.federation.preparation import PrepareRequest
from fedgauge.federation.runtime.site_setup import node_config
from fedgauge.federation.site import HelloRequest
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.patients import Patients
from fedgauge.records import to_json
from tests import making
from tools.deployment import Deployment

SECRETS = [b"mrn7730999", b"mustermann", b"fabry", b"187.6543"]
SIZES = dict.fromkeys("ABCD", 300)  # in fewer rows, an id that is so frequent raises a question


def planted(rows):
    """Give each row an id and a name, and add 15 visits of one patient to each site."""
    numbers = np.arange(len(rows))
    rows = rows.assign(
        mrn=[f"MRN{1000000 + number}" for number in numbers],
        patient_name=[f"Person {number}" for number in numbers],
        diagnosis=np.where(numbers % 2, "diabetes", "asthma"),
        weight=(60 + numbers * 7 % 40).astype(float),
    )
    visits = rows.groupby("center").head(15)
    unique = {"mrn": "MRN7730999", "patient_name": "Erika Mustermann", "diagnosis": "Fabry"}
    return pd.concat([rows, visits.assign(**unique, weight=187.6543, label=1)], ignore_index=True)


def found_in(*contents):
    return [secret for secret in SECRETS for content in contents if secret in content.lower()]


def files_in(folder):
    """Every file but those in the sites' own stores."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file.read_bytes() for file in files if "sites" not in file.relative_to(folder).parts]


@pytest.fixture
def replies(monkeypatch):
    """The bytes of every reply that a site in this process sends."""
    sent = []
    reply_to = client_app.reply_to

    def recording(*arguments):
        reply = reply_to(*arguments)
        sent.append(to_json(reply.body).encode() + b"".join(map(bytes, reply.arrays.values())))
        return reply

    monkeypatch.setattr(client_app, "reply_to", recording)
    return sent


@pytest.mark.parametrize(
    "settings",
    [
        {"id_column": "mrn", "exclude_columns": ["patient_name"]},
        {"exclude_columns": ["mrn", "patient_name"]},
    ],
)
def test_a_local_run_holds_nothing_of_the_planted_patient(tmp_path, replies, settings):
    rows = planted(making.patients(SIZES))
    making.run_table(tmp_path, rows, runtime={"workers": 1}, **settings)
    assert found_in((tmp_path / "table.csv").read_bytes()) == SECRETS
    assert len(replies) > 40
    assert found_in(*replies, *files_in(tmp_path / "out")) == []


def test_an_identifier_that_no_one_excluded_stops_the_study_and_is_not_sent(tmp_path, replies):
    with pytest.raises(Exception, match='"patient_name" looks like an identifier'):
        making.run_table(tmp_path, planted(making.patients(SIZES)), runtime={"workers": 1})
    assert replies and found_in(*replies) == []


@pytest.mark.long
def test_a_deployed_run_holds_nothing_of_the_planted_patient(tmp_path):
    project = making.new_project(tmp_path / "coordinator")
    with Deployment(tmp_path) as deployment:
        for site, rows in planted(making.patients(SIZES)).groupby("center"):
            rows.to_csv(tmp_path / f"{site}.csv", index=False)
            own = ["--id-column", "mrn", "--column", "age", "--column", "weight"]
            own += ["--column", "diagnosis", "--table", tmp_path / f"{site}.csv"]
            deployment.start_site(site, "outside" if site == "D" else "trainer", *own)
        deployment.wait_for(*SIZES)
        settings = f"ehr.rounds=2,ofa.rounds=1,ofa.epochs=1,{deployment.parameters}"
        log = making.kedro_run(project, "--env", "deployed", "-p", "ehr", "--params", settings)
    held = [file.read_bytes() for file in project.rglob("*") if file.is_file()]
    assert any(b"diabetes" in content for content in held)
    assert found_in(log.encode(), *held) == []


@pytest.mark.parametrize("id_column", ["mrn", None])
def test_a_score_release_and_a_report_hold_nothing_of_the_planted_patient(tmp_path, id_column):
    rows = planted(making.scored(1200).assign(center=np.repeat(list("ABCD"), 300)))
    release = fedgauge.make_release(rows, tmp_path / "r", id_column=id_column, site_column="center")
    assert found_in(*files_in(release)) == []
    fedgauge.assess(release, rows, id_column=id_column, report=tmp_path / "report.html")
    report = (tmp_path / "report.html").read_bytes().lower()
    assert not any(identifier in report for identifier in [*SECRETS[:2], b"mrn100", b"person 1"])


def test_a_sites_own_settings_bind_it_whatever_the_coordinator_asks(tmp_path):
    rows = planted(making.patients({"A": 200})).rename(columns={"mrn": "visitor"})
    rows.to_csv(tmp_path / "own.csv", index=False)
    arguments = ["--id-column", "visitor", "--column", "age", "--column", "diagnosis", "--check"]
    store = tmp_path / "store"
    making.command(
        "site",
        "A",
        "--role",
        "trainer",
        "--table",
        tmp_path / "own.csv",
        "--store",
        store,
        *arguments,
    )
    config = node_config(store, ["ehr"], 10, None, Permissions())

    def ask(step, request, **study):
        header = Header(track="ehr", step=step, key="k", study={"min_cell": 1} | study)
        return client_app.reply_to(header, Envelope.around(request, header), config).body

    preview = json.loads((store / "preview.json").read_text())["replies"]
    assert ask("hello", HelloRequest(details=True)) == preview["ehr.hello"]
    assert preview["ehr.hello"]["n"] == 201
    assert ask("describe", Empty()) == preview["ehr.describe"]
    assert list(preview["ehr.describe"]["columns"]) == ["age", "diagnosis"]
    assert found_in(to_json(ask("describe", Empty(), id_column="age")).encode()) == []
    for name in ("visitor", "weight"):
        assert "error" in ask("describe", Empty(), predictors=[name])

    columns = [
        Column(name="visitor", kind="category", missing=0, categories=["mrn7730999"], shares=[1]),
        Column(name="weight", kind="number", missing=0, low=0, high=1, quartiles=[0, 0, 1]),
    ]
    schema = TableSchema(columns=columns, outcome=Outcome(column="label"))
    prepared = ask("prepare", PrepareRequest[TableSchema](agreed=schema, federates=False))
    assert prepared["absent_columns"] == ["visitor", "weight"]


def test_no_patients_images_dominate_a_classs_mean():
    """Patient 0 has 200 frames in class 0, and patient 1 alone has class 1."""
    patient = np.r_[[0] * 200, [1] * 20, 2:42]
    labels = np.r_[[0] * 200, [1] * 20, [0] * 40]
    features = np.column_stack([patient == 0, patient == 1]).astype(float)
    sums = FeatureSums.of(features, labels, 2, 10, Patients.of(patient))
    assert sums.counts.tolist() == [41, 0]
    assert sums.sums.tolist() == [[1, 0], [0, 0]]


def published_events(run):
    """Each number of events that a run publishes, with the patients it is of, by site."""
    counts = {}
    for site, hello in run.roster.sites.items():
        own = [row for row in run.rows("performance") if row["site"] == site]
        counts[site] = [(hello.labelled, hello.events)] if hello.events is not None else []
        counts[site] += [
            (row["labelled"], row["events"]) for row in own if row["model"] == "global"
        ]
    return counts


@pytest.mark.parametrize("seed", range(2))
def test_no_count_of_a_run_or_difference_of_counts_settles_an_outcome(tmp_path, seed):
    """Two data sets differ in one patient, at a site where all the others had the outcome."""
    rows = making.patients({"A": 300, "B": 300, "C": 90, "uniform": 11, "lone": 1}, seed)
    rows.loc[rows.center == "uniform", "label"] = 1
    tables = []
    for outcome in (0, 1):
        rows.loc[rows.index[-2:], "label"] = outcome
        run = making.run_table(tmp_path / str(outcome), rows, runtime={"workers": 1})
        counts = published_events(run)
        assert counts["uniform"] == counts["lone"] == []
        for own in counts.values():
            differences = [np.subtract(a, b) for a in own for b in own if a[0] > b[0]]
            assert all(n >= 10 and 2 <= events <= n - 2 for n, events in [*own, *differences])
        tables.append((run.estimates(), (making.release_of(run) / "source.json").read_bytes()))
    pd.testing.assert_frame_equal(tables[0][0], tables[1][0])
    assert tables[0][1] == tables[1][1]

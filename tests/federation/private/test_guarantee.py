"""The guarantee: every reply is charged, nothing else is answered, and one patient moves little."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.federated.audit import Audit, without_noise
from fedgauge.disclosure.gaussian import cost_of
from fedgauge.federation import client_app
from fedgauge.federation.messages import Envelope, Header
from fedgauge.federation.permissions import Permissions, is_private, steps_of
from fedgauge.federation.runtime.site_setup import node_config
from fedgauge.inputs.tables.codebook import codebook_schema, read_labels, read_predictors
from fedgauge.inputs.tables.table import table_of
from fedgauge.parameters.study import TRACKS, Study
from fedgauge.records import plain
from fedgauge.store.ledger import LEDGER, Budget, Ledger
from fedgauge.store.sites import SiteStore
from tests import making
from tools.studies import layout_of

FLAGS = ("--role", "trainer", "--one-row-per-patient")


@pytest.mark.slow
def test_every_reply_has_its_charge_and_a_rerun_spends_nothing(tmp_path, intercept, private, rows):
    sent = []
    intercept(lambda request, reply: sent.append(reply) or reply)
    run = making.run_table(tmp_path, rows, **private(federation_size=2))
    first = list(sent)
    for site, store in layout_of(run.study, "ehr").sites.items():
        ledger = Ledger.read(store.path / LEDGER)
        charged = [
            {"sums": charge.sums.tolist(), "deviation": charge.cost**-0.5, "role": None}
            for charge in ledger.charges
        ]
        assert [reply.body for reply in first if reply.sender == site] == charged
        assert ledger.spent(1e-5) <= 4
        assert site == "tiny" or ledger.spent(1e-5) > 3.999
    assert {reply.sender for reply in first if not reply.arrays} == set(rows.center)
    assert not any(reply.arrays for reply in first)

    ledgers = {file: file.read_bytes() for file in tmp_path.rglob(LEDGER)}
    making.run_table(tmp_path, rows, **private(federation_size=2))
    assert sent[len(first) :] == first
    assert {file: file.read_bytes() for file in tmp_path.rglob(LEDGER)} == ledgers


@pytest.fixture
def site(tmp_path, private):
    """Send a request to a deployed site, which may have a budget, and return its reply's body."""
    table = table_of(making.patients({"A": 200}), [])
    SiteStore(tmp_path / "ehr").write("A", table, "trainer", one_row_per_patient=True)

    def ask(step="count_patients", share=1.0, part="all", key="", budget=None, study=None, **more):
        allowed = Permissions(budget=budget and Budget(budget, 1e-5))
        track, _, name = step.rpartition(".")
        study = private() if study is None else study
        header = Header(track=track or "ehr", step=name, key=key, study=study)
        request = Envelope({"part": part, "share": share} | plain(more))
        config = node_config(tmp_path, ["ehr"], 10, None, allowed)
        return client_app.reply_to(header, request, config | {"images": config["ehr"]}).body

    return ask


def test_no_other_step_is_answered_in_a_private_study_or_under_a_budget(site):
    others = [name for name in steps_of(TRACKS) if not is_private(name)]
    assert len(steps_of(TRACKS)) - len(others) == 4
    for step in others:
        assert site(step) == {
            "error": f"It does not answer the step {step.partition('.')[2]!r} in a private study."
        }
        assert "privacy budget" in site(step, budget=100, study={})["refused"]
    assert "without privacy.epsilon" in site(budget=100, study={})["error"]


def test_a_study_cannot_spend_more_than_its_epsilon(site):
    first = site(share=0.4)
    for part in ("training", "validation", "test"):  # these share no patient
        assert "sums" in site(share=0.6, part=part)
    for part in ("all", "test"):
        assert "has spent its" in site(share=0.01, part=part)["error"]
    assert site(share=0.4) == first


def test_whether_a_request_fails_does_not_show_how_many_patients_there_are(site, private):
    schema = codebook_schema(Study.parse(private()))
    known = {"quartiles": [1.0, 2.0, 3.0]}
    columns = [
        c.model_copy(update={"shares": [0.3] * c.width} if c.categories else known)
        for c in schema.columns
    ]
    sound = {"agreed": schema.model_copy(update={"columns": columns}), "share": 0.1}
    sound |= {"coefficients": np.zeros(8), "edges": [0.0]}
    no_one = {"part": "test", "study": private(test_share=1e-12)}
    for patients in ({}, no_one):
        assert len(site("count_scores", **sound, **patients)["sums"]) == 4
        for faulty in ({"coefficients": np.zeros(5)}, {"edges": np.zeros((200, 1))}):
            assert "it failed with" in site("count_scores", **sound | faulty, **patients)["error"]


def test_a_budget_refuses_a_study_that_would_overspend_before_it_spends(site, tmp_path, private):
    assert "sums" in site(key="first", budget=6.5)
    assert "sums" in site(key="second", budget=6.5)
    before = (tmp_path / LEDGER).read_bytes()
    refusal = site(key="third", share=0.001, budget=6.5)["error"]
    assert (
        "ε = 6.5. Other studies have spent 5.99, and this one would bring the total to" in refusal
    )
    assert "budget" in site(key="first", budget=6.5, study=private(test_share=0.3))["error"]
    assert (tmp_path / LEDGER).read_bytes() == before
    assert "sums" in site(key="third", budget=6.5, study=private(1))


def test_a_line_that_was_cut_short_is_dropped_but_a_damaged_one_stops_the_site(site, tmp_path):
    site(share=0.5)
    file = tmp_path / LEDGER
    whole = file.read_bytes()
    file.write_bytes(whole + whole[:40])
    site(share=0.2)
    assert [json.loads(line)["step"] for line in file.open()] == ["count_patients"] * 2
    file.write_bytes(whole[:40] + b"\n" + whole)
    assert "Line 1 of the site's ledger.jsonl is damaged" in site(share=0.1)["error"]


def test_a_study_does_not_go_on_with_other_data_or_with_undeclared_patients(site, tmp_path):
    site(share=0.5)
    SiteStore(tmp_path / "ehr").write("A", table_of(making.patients({"A": 201}), []), "trainer")
    assert "data have changed" in site(share=0.2)["error"]
    assert "--id-column or --one-row-per-patient" in site(key="another")["error"]


def test_the_command_keeps_a_budget_and_previews_nothing(tmp_path):
    making.patients({"A": 50}).to_csv(tmp_path / "a.csv", index=False)
    given = ("site", "A", "--table", tmp_path / "a.csv", "--store", tmp_path / "store", "--check")
    shown = making.command(*given, *FLAGS, "--epsilon-budget", 8).output
    assert "budget of ε = 8 at δ = 1e-05, it has spent 0.00" in shown
    assert [line.strip() for line in shown.splitlines() if line.startswith("  ehr.")] == list(
        filter(is_private, steps_of(["ehr"]))
    )
    assert not list(tmp_path.rglob("preview.json"))
    assert "say who is one" in making.command(*given, *FLAGS[:2], "--epsilon-budget", 8).output
    assert making.command(*given, *FLAGS, "--epsilon-budget", "nan").exit_code == 2
    (tmp_path / "store/budget.json").write_text('{"format": 4, "epsilon": 8}')
    assert "has run with --epsilon-budget 8" in making.command(*given, *FLAGS).output


def test_a_row_is_read_in_the_same_way_whatever_the_others_hold(private):
    cells = ["1", "1.0", "007", "<5", "-", "+", "mild", " Severe", "", "NA", "inf", "yes", "F", "2"]
    frame = pd.DataFrame(dict.fromkeys(["age", "grade", "lab", "sex", "label"], cells))
    table = table_of(frame.assign(row=frame.index), [])
    schema = codebook_schema(Study.parse(private(positive_labels=["mild"])))

    def read(rows):
        return np.column_stack([read_predictors(rows, schema), read_labels(rows, schema.outcome)])

    alone = np.vstack([read(table.rows(np.array([row]))) for row in range(len(cells))])
    np.testing.assert_array_equal(read(table), alone)
    assert alone[[0, 6, 8], -1].tolist() == [0, 1, -1]


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return Audit.of(tmp_path_factory.mktemp("audit"), epsilon=4)


@pytest.mark.slow
def test_an_extreme_patient_with_many_rows_moves_the_replies_as_far_as_is_charged(audit):
    absent, present = audit.exact_transcripts()
    assert 0.99 < np.sum((present - absent) ** 2) / cost_of(4, 1e-5) <= 1


@pytest.mark.long
def test_an_attack_finds_less_than_the_stated_epsilon_unless_the_noise_is_off(audit):
    assert audit.measure(40, confidence=0.9999)["at_least"] < 4
    with without_noise():
        assert audit.measure(40, confidence=0.9999)["at_least"] > 4

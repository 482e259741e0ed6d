"""Leaving one site out, and whether federating helped."""

import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.federation.ehr.baselines import _auc_gain
from fedgauge.federation.ehr.learners import learner_for
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.patients import Patients
from fedgauge.report import ehr_tables, study_pooling
from fedgauge.report.run import Run
from fedgauge.store.stages import Stage
from tests import making
from tools.studies import layout_of, run_stage

ROWS = making.patients({"A": 400, "B": 350, "C": 300, "D": 300, "E": 250})
EVERY_SITE = {"leave_one_site_out": True, "federation_size": 5, "ehr": {"rounds": 2}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return making.run_table(tmp_path_factory.mktemp("left_out"), ROWS, **EVERY_SITE)


def stored(run, site):
    arrays, about = layout_of(run.study, "ehr").sites[site].prepared()
    return arrays, learner_for(run.study.ehr, TableSchema(**about["schema"]))


@pytest.mark.slow
def test_every_site_trains_and_a_new_one_still_gets_a_verdict(run):
    assert (run.roster.federation, run.roster.outside) == ([*"ABCDE"], [])
    release = making.release_of(run)
    rows, _ = making.new_site(1000)
    assert fedgauge.assess(release, rows, minimum={"auc": 0.6}).verdict == "suitable"
    assert "with a model that the others trained" in (release / "MODEL_CARD.md").read_text()


@pytest.mark.slow
def test_a_site_judges_the_model_of_the_others_on_all_its_rows(run):
    folder = layout_of(run.study, "ehr").checkpoints_without(2)
    checkpoints = [folder.about(name) for name in folder]
    assert {checkpoint.site for checkpoint in checkpoints} == {"", *"ABDE"}
    arrays, learner = stored(run, "C")
    model = learner.assemble(folder.global_model(checkpoints), 0.5)
    auc = roc_auc_score(arrays["labels"], learner.margins(model, arrays["features"]))
    table = ehr_tables.tables(run, run.estimates())["left_out"]
    assert table.query("site == 'C' and metric == 'auc'").estimate.item() == pytest.approx(
        auc, abs=1e-3
    )
    pooled = table[table.site.isna()].set_index("metric")
    assert pooled.n_sites.to_dict() == {"auc": 5, "oe_ratio": 5, "calibration_slope": 5}
    assert (pooled.new_site_low <= pooled.low).all()


@pytest.mark.slow
def test_a_sites_outcomes_have_no_part_in_the_model_that_it_judges(run, tmp_path):
    flipped = ROWS.assign(label=ROWS.label.mask(ROWS.center == "C", 1 - ROWS.label))
    study = making.table_study(tmp_path, flipped, **EVERY_SITE)
    making.prepare(study, "ehr")
    run_stage("federated_training", "ehr", study)
    for client, is_same in ((2, True), (1, False)):
        folders = (layout_of(s, "ehr").checkpoints_without(client) for s in (study, run.study))
        one, other = (folder.about("round-0002-global").digest for folder in folders)
        assert (one == other) == is_same


@pytest.mark.slow
def test_the_gain_is_the_difference_between_the_two_models_test_figures(run):
    tables = ehr_tables.tables(run, run.estimates())
    aucs = tables["site_performance"].query("rows == 'test'").pivot(index="site", columns="model")
    gains = tables["federation_gain"].dropna(subset="site").set_index("site").estimate
    assert gains.tolist() == pytest.approx((aucs.auc["global"] - aucs.auc.local).tolist(), abs=1e-3)
    arrays, _ = stored(run, "A")
    assert aucs.labelled.loc["A", "local"] == np.sum(arrays["split"] == Split.TEST)


def test_the_gains_variance_is_delongs_and_counts_patients():
    rng = np.random.default_rng(0)
    labels = (rng.random(80) < 0.3).astype(int)
    first, second = labels + rng.normal(size=80) + rng.normal(0, 0.7, (2, 80))
    wins = [1.0 * (s[labels == 1, None] > s[labels == 0]) for s in (first, second)]
    gaps = wins[0] - wins[1]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    found = _auc_gain(first, second, labels, Patients(80))
    assert (found.value, found.size) == pytest.approx((gaps.mean(), 1 / variance), 0.05, 1e-3)
    rows = np.repeat(np.arange(80), 5)
    copied = _auc_gain(first[rows], second[rows], labels[rows], Patients.of(rows))
    assert copied.size == pytest.approx(found.size, rel=0.2)


@pytest.mark.parametrize(
    ("gains", "words"),
    [
        ([0.05, 0.04, 0.06], r"^Federating helped: over 3 sites, .* is \+5.0 points"),
        ([-0.05, -0.04, -0.06], "^Federating did harm"),
        ([0.01, -0.01], "^The data cannot tell .* the 2 of 3 sites with enough"),
        ([0.05, 0.05, -0.09], '^The data cannot tell .* clearly better at "C".$'),
        ([], "no site has enough test events"),
    ],
)
def test_one_sentence_says_what_the_gains_show(gains, words):
    roster = {"key": "", "federation": [*"ABC"], "outside": [], "too_small": [], "sites": {}}
    rows = [{"site": s, "value": v, "size": 2500} for s, v in zip("ABC", gains, strict=False)]
    run = Run([Stage.of("baselines", "ehr", {}, "", {"roster": roster, "gains": rows})])
    assert re.search(words, study_pooling.did_federating_help(run))


@pytest.mark.slow
def test_a_site_without_which_no_model_can_be_calibrated_is_not_a_known_site(tmp_path):
    rows = making.patients({"A": 600, "B": 60})
    study = making.table_study(tmp_path, rows, **EVERY_SITE)
    making.prepare(study, "ehr")
    training = run_stage("federated_training", "ehr", study).content
    assert [row["site"] for row in training["evidence"]] == ["B"]
    assert training["warnings"][0].startswith('Without "A"')

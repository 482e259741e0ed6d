"""Studies of small sites, and of useless models. All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.estimators.classifier.fedagree import AgreementEstimator, Agreements
from fedgauge.estimators.classifier.lineage import Lineage
from fedgauge.estimators.classifier.source import Reference
from fedgauge.federation.images import objections
from fedgauge.inputs.splits import Split
from fedgauge.pipelines.reporting import nodes
from fedgauge.release.folder import Release
from fedgauge.report.study_page import TrackResults, study_page, summary
from tests import making
from tools.studies import layout_of, run_stage, run_tuning

pytestmark = pytest.mark.slow


def hospitals(n_sites, size=200, level=-3.3, signal=1.0):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(n_sites * size, 3)).round(2), columns=list("abc"))
    risk = special.expit(level + signal * (1.4 * rows.a + 0.8 * rows.b))
    center = [f"H{number // size:02}" for number in range(len(rows))]
    return rows.assign(center=center, label=(rng.random(len(rows)) < risk).astype(int))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return making.run_table(tmp_path_factory.mktemp("small"), hospitals(12), federation_size=10)


def rows_of(run, split):
    for site in run.roster.federation:
        store = layout_of(run.study, "ehr").sites[site]
        arrays = store.prepared()[0]
        chosen = arrays["split"] == split
        yield arrays["labels"][chosen], store.cache["global"][chosen]


def test_the_validation_figures_are_those_of_the_pooled_rows(small):
    labels, margins = map(np.concatenate, zip(*rows_of(small, Split.VALIDATION), strict=True))
    trained = small.content("federated_training")["trained"]
    assert (trained["patients"], trained["events"]) == (len(labels), labels.sum())
    assert trained["source"]["auc"] == pytest.approx(roc_auc_score(labels, margins), abs=0.02)
    assert trained["source"]["flagged"] < 0.6
    assert Release.open(making.release_of(small)).card.objections == []


def test_the_models_are_compared_on_every_site_and_the_card_agrees(small):
    tables = nodes.make_tables(small.estimates(), False, *small.stages)
    tested = tables["model_comparison"].query("rows == 'test'").set_index("model")
    assert tested.sites.to_dict() == {"global": 10, "local": 10, "pooled": 10}
    assert tested[["auc", "sensitivity", "specificity"]].notna().all(axis=None)
    sites = [(roc_auc_score(y, m), y.sum()) for y, m in rows_of(small, Split.TEST) if y.any()]
    aucs, events = np.transpose(sites)
    assert tested.auc["global"] == pytest.approx(np.average(aucs, weights=events), abs=0.02)
    card = Release.open(making.release_of(small)).card
    assert card.tested.measured["auc"] == tested.auc["global"]


def test_the_summary_names_the_best_estimator_of_those_that_answered_everywhere(small):
    tables = nodes.make_tables(small.estimates(), False, *small.stages)
    errors = tables["estimator_errors"].set_index("estimator")
    errors.loc["concordance", "mae"] = 0.0001
    errors.loc["ofa", ["mae", "sites"]] = 0, 1
    tables["estimator_errors"] = errors.reset_index()
    assert summary(TrackResults(small, "", "", tables, {})).endswith("Best: concordance.")


def test_settings_can_be_tuned_although_no_fold_has_five_events(small):
    tuning = {"budget": 2, "folds": 3, "grid": {"max_depth": [1, 3]}}
    study = small.study.parse(small.study.model_dump() | {"tuning": tuning, "ehr": {"rounds": 2}})
    assert run_tuning(study).auc.between(0.7, 0.9).all()


def test_a_study_with_too_few_events_in_all_stops(tmp_path):
    study = making.table_study(tmp_path, hospitals(4, size=100))
    run_stage("data_prep", "ehr", study)
    with pytest.raises(fedgauge.InputError, match=r"too few events.*validation_share"):
        run_stage("federated_training", "ehr", study)


@pytest.mark.parametrize(
    ("signal", "threshold", "words"),
    [(0, None, "no better than chance"), (1, 0.999, "almost no one"), (1, 0.001, "nearly every")],
)
def test_a_useless_model_is_the_first_thing_that_is_said(tmp_path, signal, threshold, words):
    rows = hospitals(4, size=400, level=-1, signal=signal)
    run = making.run_table(tmp_path, rows, ehr={"rounds": 2, "threshold": threshold})
    release = making.release_of(run)
    assert words in (release / "MODEL_CARD.md").read_text().partition("- Task")[0]
    code, text = Release.open(release).card.objections[0]
    found = fedgauge.assess(release, rows.drop(columns="label"), minimum={"auc": 0.51})
    assert found.verdict != "suitable" and code in found.reason_codes

    tables = nodes.make_tables(run.estimates(), False, *run.stages)
    results = TrackResults(run, "", "", tables, {}, objections=[text])
    assert words in summary(results).splitlines()[1]
    assert words in study_page([results]).partition("A group of sites")[0]


@pytest.mark.parametrize(
    ("predicted", "accuracy", "codes"),
    [
        ([995, 5], 0.80, ["no_better_than_constant"]),
        ([800, 200], 0.69, ["no_ranking"]),
        ([600, 400], 0.75, []),  # under the commonest class's share, but far above chance
    ],
)
def test_a_useless_network_is_objected_to(predicted, accuracy, codes):
    figures = {"class_shares": [0.8, 0.2], "agreement": [], "accuracy": [accuracy]}
    reference = Reference(model="global", index=0, n=1000, calibration=None, **figures)
    found = objections.of_classes(reference, np.array(predicted), ["benign", "malignant"])
    assert [objection.code for objection in found] == codes


@pytest.mark.parametrize(("checkpoints", "is_strong"), [(3, False), (5, True)])
def test_a_perfect_line_through_three_pairs_is_no_strong_fit(checkpoints, is_strong):
    agreement = np.random.default_rng(0).uniform(0.6, 0.9, (checkpoints, checkpoints))
    agreements = Agreements(agreement, agreement, np.full(checkpoints, 0.8), 500, 500)
    lineage = Lineage(client=np.zeros(checkpoints, int), round=np.arange(checkpoints) + 1)
    row, line = AgreementEstimator(agreements, lineage).estimate("full", "0", checkpoints - 1)
    assert line.r2 == pytest.approx(1)
    assert ("strong fit" in row.row()["note"]) == is_strong

"""What a study's summary, page, model card and MLflow run say. The data are simulated."""

import html

import mlflow
import numpy as np
import pytest
from scipy import stats

from fedgauge.estimators.risk.tally import Tally, interval_over_sites
from fedgauge.patients import Patients
from fedgauge.pipelines.reporting import nodes
from fedgauge.project.tracking import tag_objections
from fedgauge.release.folder import Release
from fedgauge.report.study_page import TrackResults, study_page, summary
from fedgauge.scores import Decisions
from tests import making
from tests.pipelines.test_small_sites import hospitals


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rows = hospitals(9, level=-2.5)
    rows.loc[rows.center.isin(["H00", "H08"]), "label"] = 0
    rows = rows.assign(discharge_to=np.where(rows.label, "morgue", "home"), time=rows.c.abs())
    folder = tmp_path_factory.mktemp("headlines")
    run = making.run_table(folder, rows, federation_size=6, exclude_columns=["time"])
    return TrackResults(run, "", "", nodes.make_tables(run.estimates(), False, *run.stages), {})


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ['"discharge_to" is left out: it may give the outcome away', "who were censored"]
)
def test_dropped_columns_and_ignored_censoring_are_stated_everywhere(results, words):
    assert words in summary(results)
    assert words in html.unescape(study_page([results]))
    assert words in Release.open(making.release_of(results.run)).card.markdown().replace("\\", "")


@pytest.mark.slow
def test_follow_up_is_noticed_when_the_predictors_are_listed_without_it(tmp_path):
    rows = hospitals(4, level=-1)
    study = making.table_study(tmp_path, rows.assign(time=rows.c.abs()), predictors=["a", "b"])
    assert "censored" in making.prepare(study, "ehr").content["cautions"][0]
    assert "cautions" not in making.prepare(making.table_study(tmp_path, rows), "ehr").content


@pytest.mark.slow
def test_a_headline_gives_its_events_its_interval_and_the_sites_that_it_leaves_out(results):
    tested = results.tables["model_comparison"].iloc[0]
    interval = f"{tested.auc_low:.2f} to {tested.auc_high:.2f}"
    assert f"5 of 6 federation sites ({tested.events} events; 90% interval {interval})" in (
        text := summary(results)
    )
    assert "at 2 of 3 outside sites (" in text
    assert "90% interval of the sensitivity" in study_page([results])
    card = Release.open(making.release_of(results.run)).card.markdown()
    assert f"only {tested.events} events. The 90% interval is {interval}" in card


def test_the_intervals_hold_the_true_values_in_spite_of_the_noise():
    rng = np.random.default_rng(0)
    truth = {"auc": stats.norm.cdf(1.3 / 2**0.5), "sensitivity": stats.norm.cdf(0.6)}
    labels = (np.arange(40) < 2).astype(int)
    held = []
    for _ in range(200):
        rows = []
        for margins in rng.normal(size=(8, 40)) + 1.3 * labels - 3:
            tally = Tally.of(Decisions(margins >= -2.3, margins), labels, Patients(40), {}, 10, rng)
            rows.append(tally.row("", "test", "global"))
        intervals = [(interval_over_sites(rows, name), value) for name, value in truth.items()]
        held.append([low <= value <= high for (low, high), value in intervals])
    assert np.mean(held, axis=0) == pytest.approx([0.9, 0.9], abs=0.06)


@pytest.mark.parametrize(
    ("code", "useless"),
    [("no_ranking", "true"), ("no_better_than_constant", "true"), ("outcome_leakage", "false")],
)
def test_mlflows_tags_mark_a_useless_model(monkeypatch, code, useless):
    tags = {}
    monkeypatch.setattr(mlflow, "active_run", object)
    monkeypatch.setattr(mlflow, "set_tag", tags.__setitem__)
    tag_objections("ehr", [(code, "")])
    assert tags == {"ehr.useless": useless, "ehr.warnings": code}

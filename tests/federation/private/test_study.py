"""A private study's results, and the settings that it refuses."""

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.federation.private.histogram import Histogram, Margins
from fedgauge.federation.private.wording import forecast, guarantee
from fedgauge.inputs.tables.codebook import codebook_schema
from fedgauge.inputs.tables.table import table_of
from fedgauge.parameters.study import Study
from fedgauge.project.forecast import _check_ranges, _tell_what_was_spent
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from tests import making
from tools.studies import PIPELINES, run_pipeline, run_tuning


@pytest.fixture(scope="module")
def run(tmp_path_factory, private, rows):
    return making.run_table(tmp_path_factory.mktemp("private"), rows, **private(federation_size=2))


# The noise follows no seed, so each tolerance here is five standard deviations or more.
@pytest.mark.slow
def test_the_release_predicts_and_knows_its_sites(run):
    release = making.release_of(run)
    rows, labels = making.new_site(3000)
    found = fedgauge.assess(release, rows, minimum={"auc": 0.55})
    assert roc_auc_score(labels, fedgauge.predict(release, rows).risk) > 0.74
    assert found.verdict != "check_data"
    assert "few_outside_sites" not in found.reason_codes
    card = (release / "MODEL_CARD.md").read_text()
    assert "with ε = 4 and δ = 1e-05" in card and "at most 24% of those who did" in card


@pytest.mark.slow
def test_ranges_come_from_the_codebook_and_quartiles_from_noisy_counts(run, rows):
    age, grade, lab, _ = FederatedPredictor(Release.open(making.release_of(run))).schema.columns
    assert (age.low, age.high, lab.low, lab.high) == (18, 110, 0, 100)
    assert age.quartiles == pytest.approx(rows.age.quantile([0.25, 0.5, 0.75]).tolist(), abs=3)
    assert lab.quartiles[1] == pytest.approx(rows.lab.median(), abs=1)  # in a range far too wide
    assert lab.missing == pytest.approx(0.1, abs=0.04)
    assert grade.shares == pytest.approx([0.65, 0.25, 0.1], abs=0.05)


@pytest.mark.long
def test_the_tables_mark_their_noise_and_what_was_left_out(run):
    reporting = PIPELINES["reporting"].to_outputs("ehr.tables", "ehr.figures")
    catalog = run_pipeline(reporting, "ehr", run.study)
    assert catalog.load("ehr.tables")["site_performance"].has_noise.all()
    assert catalog.load("ehr.estimates").note.str.startswith("left out").all()
    with pytest.raises(fedgauge.InputError, match="cannot tune"):
        run_tuning(run.study)
    with pytest.raises(fedgauge.InputError, match="is for tables"):
        making.prepare(run.study, "images")


def test_the_variances_of_a_known_sites_evidence_include_the_noise():
    """The model is right at these simulated sites, so each figure should be 0 ± its deviation."""
    rng = np.random.default_rng(0)
    right = Calibration(intercept=-1.5, slope=1, covariance=np.zeros((2, 2)))
    margins = Margins.normal(0, 1)
    edges = margins.edges(right)
    scores = []
    for _ in range(150):
        values = rng.normal(size=500)
        labels = rng.random(500) < special.expit(values - 1.5)
        counts = np.bincount(8 * labels + np.searchsorted(edges, values), minlength=16)
        histogram = Histogram.of(counts + rng.normal(0, 4, 16), 4, margins.within(edges))
        found = histogram.evidence(right, centre=-1.5, n_terms=3, min_cell=10)
        deviations = np.sqrt([found.variance, *found.offset_variances])
        scores.append(np.array([found.residual, *found.offsets]) / deviations)
    assert np.mean(scores, axis=0) == pytest.approx([0, 0, 0], abs=0.25)
    assert np.std(scores, axis=0) == pytest.approx([1, 1, 1], abs=0.2)


def test_a_rerun_is_told_what_was_spent(run, caplog):
    _tell_what_was_spent(run.study)
    assert "spent up to ε = 4.00 at a site" in caplog.text


def test_a_range_in_the_wrong_unit_stops_a_local_study(private, rows):
    tables = [table_of(rows, "rows")]
    for seen in (tables, []):  # a deployed study sees none
        _check_ranges(seen, codebook_schema(Study.parse(private())))
    in_days = {"privacy": {"epsilon": 4, "codebook": {"age": {"low": 0, "high": 36_500}}}}
    with pytest.raises(fedgauge.InputError, match='"age" a range of 0 to 36500'):
        _check_ranges(tables, codebook_schema(Study.parse(private() | in_days)))


def test_sites_that_the_noise_hides_are_explained(private, rows, tmp_path):
    with pytest.raises(fedgauge.InputError, match="privacy.epsilon|spends more"):
        making.run_table(tmp_path, rows, **private(0.01))


def test_a_large_epsilon_is_called_weak(private):
    assert "little protection" not in guarantee(Study.parse(private(4)))[1]
    assert "e^100 times" in (text := guarantee(Study.parse(private(100)))[1])
    assert "little protection" in text


def test_the_forecast_needs_no_sites_size(private):
    text = forecast(Study.parse(private(1)), {}, [], inputs=7)
    assert "site of 100 patients: its AUC will be lost in the noise" in text
    assert "site of 10,000 patients: its AUC gets 0.2 points of noise" in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ehr": {}}, "FL-XGB cannot be made private"),
        ({"image_data": "images"}, "is for tables"),
        ({"leave_one_site_out": True}, "spend the budget again"),
        ({"privacy": {"epsilon": 4}}, 'from "privacy.codebook"'),
        ({"privacy": {"delta": 1e-6}}, 'no effect without "privacy.epsilon"'),
        ({"predictors": ["agee"]}, 'lacks. Did you mean "age"'),
        ({"label_column": "sex"}, "is the site, outcome or id"),
    ],
)
def test_what_cannot_be_private_is_refused_at_the_start(private, tmp_path, changes, message):
    with pytest.raises(fedgauge.InputError, match=message):
        codebook_schema(Study.parse(private() | changes).rooted(tmp_path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("age: [", "cannot be read"),
        ("- age", "a line for each predictor"),
        ("age: {low: 9, high: 1}", 'for "age". Write'),
        ("age: {low: 0, high: inf}", 'for "age". Write'),
        ("age: {low: 0, high: 9, categories: [a]}", 'for "age". Write'),
        ("age: 5", 'for "age". Write'),
        ("sex: {categories: [F, f]}", "same way as another"),
        ("sex: {categories: [F, NA]}", "same way as an empty cell"),
        ("age: {low: 0, high: 9}\nage: {low: 0, high: 99}", 'line 2 gives "age" again'),
        ("age: {low: 0, high: 9, high: 99}", 'line 1 gives "high" again'),
        ("mrn: {low: 0, high: 9}", "identifies people"),
    ],
)
def test_a_faulty_codebook_is_explained(private, tmp_path, text, message):
    if text:
        (tmp_path / "book.yml").write_text(text)
    study = Study.parse(private() | {"privacy": {"epsilon": 4, "codebook": "book.yml"}})
    with pytest.raises(fedgauge.InputError, match=message):
        codebook_schema(study.rooted(tmp_path))


def test_a_codebooks_yes_and_no_stay_words(private, tmp_path):
    (tmp_path / "book.yml").write_text("smokes: {categories: [yes, no]}")
    study = Study.parse(private() | {"privacy": {"epsilon": 4, "codebook": "book.yml"}})
    assert codebook_schema(study.rooted(tmp_path)).columns[0].categories == ["no", "yes"]

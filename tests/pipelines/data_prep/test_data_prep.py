import numpy as np
import pandas as pd
import pytest

from fedgauge import InputError
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.parameters.study import Study
from fedgauge.pipelines.reporting import nodes as reporting
from tests import making
from tools.studies import layout_of, run_tuning

ROWS = making.patients({"A": 300, "B": 250, "C": 200, "D": 100})


def prepared(folder, rows=ROWS, **parameters):
    return making.prepare(making.table_study(folder, rows, **parameters), "ehr").content


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        (
            lambda r: r.rename(columns={"label": "labl"}),
            {},
            'no column "label".*Did you mean "labl"',
        ),
        (lambda r: r.drop(columns="center"), {}, 'no column "center"'),
        (lambda r: r.assign(label=r.label + (r.age > 80)), {}, "an outcome has two values"),
        (lambda r: r.assign(label=0), {"min_cell": 1}, "too few events to train on"),
        (lambda r: r[r.center == "A"], {}, "only one site"),
        (lambda r: r, {"federation": ["A", "b"]}, 'no site. Did you mean "B"'),
        (lambda r: r, {"predictors": ["agee"]}, 'Did you mean "age"'),
        (lambda r: r, {"criteria": {"patients_above": 1000}}, "None of the 4 sites"),
        (
            lambda r: r.assign(mrn=np.arange(len(r))),
            {"one_row_per_patient": True},
            '"mrn" looks like an identifier',
        ),
        (lambda r: r.assign(key=[f"k{i}" for i in r.index]), {}, '"key" looks like an identifier'),
        (
            lambda r: r.assign(seen=pd.Timestamp("2024") + pd.to_timedelta(r.age, "D")),
            {},
            '"seen" looks like a date',
        ),
        (
            lambda r: r.assign(age=r.age.astype(str).where(r.index != 15, "120/80")),
            {},
            r'text in 1 of 300 rows \(line 17: "120/80"\)',
        ),
    ],
)
def test_refusals(tmp_path, change, parameters, message):
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, change(ROWS), **parameters)


def test_a_column_that_gives_the_outcome_away_is_left_out_unless_it_is_listed(tmp_path):
    assert prepared(tmp_path)["warnings"] == []
    rows = ROWS.assign(days_to_death=ROWS.age.where((ROWS.label == 1) & (ROWS.noise > 48)))
    found = prepared(tmp_path, rows)
    assert '"days_to_death" is left out' in found["warnings"][0]
    assert "days_to_death" not in str(found["schema"])
    listed = prepared(tmp_path, rows, predictors=["age", "days_to_death"])
    assert [code for code, _ in listed["objections"]] == ["outcome_leakage"]


@pytest.mark.slow
def test_the_trials_own_columns(tmp_path, real_data):
    own = {
        "table": str(real_data / "tables/ist_all_columns.csv.gz"),
        "out": str(tmp_path),
        "site_column": "COUNTRY",
    }
    own |= {"label_column": "OCCODE", "positive_labels": [1, 2], "negative_labels": [3, 4]}
    with pytest.raises(InputError, match='"RDATE" looks like a date'):
        making.prepare(Study.parse(own), "ehr")
    content = making.prepare(
        Study.parse(own | {"predictors": ["AGE", "RCONSC", "STYPE", "FDEAD", "DIED"]}), "ehr"
    ).content
    assert [
        warning.split('"')[1] for warning in content["warnings"] if "give the outcome" in warning
    ] == ["FDEAD", "DIED"]
    assert any("no usable outcome" in warning for warning in content["warnings"])


def test_bounds_are_not_extremes_and_rare_categories_are_not_named(tmp_path):
    rows = ROWS.assign(grade=ROWS.grade.where(ROWS.index % 100 > 0, "rare"))
    columns = {column["name"]: column for column in prepared(tmp_path, rows)["schema"]["columns"]}
    assert columns["grade"]["categories"] == ["mild", "moderate", "severe"]
    assert ROWS.lab.dropna().between(columns["lab"]["low"], columns["lab"]["high"]).mean() > 0.95
    assert columns["lab"]["low"] != ROWS.lab.min() and columns["lab"]["high"] < ROWS.lab.max()


def test_who_federates(tmp_path):
    assert prepared(tmp_path, federation_size=5)["roster"]["federation"] == ["A", "B", "C"]
    assert prepared(tmp_path, criteria={"patients_above": 200, "missing_below": 0.1})["roster"][
        "federation"
    ] == ["A", "B"]


def test_sites_with_one_class_or_too_few_neighbours_give_reasons(tmp_path):
    results = making.run_table(
        tmp_path, ROWS.assign(label=ROWS.label.where(ROWS.center != "D", 0))
    ).estimates()
    auto, ofa = making.pick(results), making.pick(results, "ofa")
    assert np.isnan([auto.truth, ofa.estimate]).all()
    assert "one class" in auto.note
    assert "no line: it needs 4" in ofa.note


def test_a_study_may_have_no_outside_site(tmp_path):
    digits = {key: making.digit_arrays()[key][:400] for key in ("images", "labels")}
    for run in (
        making.run_table(tmp_path, ROWS, federation=list("ABCD")),
        making.run_images(tmp_path, digits, federation=None, images={"rounds": 1}),
    ):
        results = run.estimates()
        assert results.empty
        assert (making.release_of(run) / "manifest.json").exists()
        assert (
            reporting.make_tables(results, False, *run.stages)["estimator_errors"].mae.isna().all()
        )
        assert "training_curves" in reporting.draw_figures(results, False, *run.stages)
        tables = reporting.make_tables(results, False, *run.stages)
        logged = reporting.log_scores(tables, *run.stages)
        assert any(key.startswith("test.") for key in logged)
        assert not any(key.startswith("outside.") or key.endswith("mae") for key in logged)


def test_an_id_of_a_default_name_is_no_predictor(tmp_path):
    rows = ROWS.assign(patient_id=np.arange(len(ROWS)))
    schema = making.prepare(making.table_study(tmp_path, rows), "ehr").content["schema"]
    assert [column["name"] for column in schema["columns"]] == [
        "age",
        "grade",
        "lab",
        "sex",
        "noise",
    ]


def test_label_skew_shares_classes_unevenly(tmp_path):
    def spread(**images):
        study = making.image_study(tmp_path, images={"clients": 3} | images)
        clients = making.prepare(study, "images").content["roster"]["federation"]
        return np.std(
            [
                np.bincount(layout_of(study, "images").sites[c].images().labels, minlength=10)
                for c in clients
            ],
            axis=0,
        ).mean()

    assert spread() < 1 < 10 < spread(label_skew=0.5)


def test_the_grid_search_keeps_its_budget_and_ranks_by_cross_validation(tmp_path):
    tuning = {"budget": 3, "folds": 3, "grid": {"min_child_weight": [1000], "rounds": [1, 2, 3]}}
    study = making.table_study(tmp_path, ROWS, tuning=tuning)
    making.prepare(study, "ehr")
    table = run_tuning(study)
    assert table.min_child_weight.tolist() == [1, 1000, 1000]
    assert table.auc[0] > 0.6
    assert table.auc[1] == 0.5  # no split is possible


def test_the_simulated_cohort_has_the_papers_shape():
    cohort = simulated_cohort()
    sites = cohort.groupby("center")
    assert (len(sites), cohort.shape[1] - 2) == (20, 62)
    assert cohort.center.str.startswith("simulated").all()
    assert np.ptp(sites.label.mean()) > 0.3


@pytest.mark.long
def test_sites_without_labels_and_with_odd_names_are_reported(tmp_path):
    names = {"A": "$x^$ \\", "D": "../_d"}
    rows = ROWS.assign(label=ROWS.label.where(ROWS.center != "D")).replace({"center": names})
    digits = making.digit_arrays()
    west = digits["site"] == "west"
    digits = digits | {
        "labels": np.where(west, -1, digits["labels"]),
        "site": np.where(west, "$x^$/w", digits["site"]),
    }
    for run in (
        making.run_table(tmp_path, rows),
        making.run_images(tmp_path, digits, images={"rounds": 2}),
    ):
        results = run.estimates()
        assert results.truth.isna().all()
        assert np.isfinite(results.query("estimator == 'auto'").estimate.iloc[0])
        assert (
            reporting.make_tables(results, False, *run.stages)["estimator_errors"].mae.isna().all()
        )
        for name, figure in reporting.draw_figures(results, False, *run.stages).items():
            figure.savefig(tmp_path / f"{name}.png", dpi=20)


def test_quartiles_of_a_column_far_from_zero_stay_apart(tmp_path):
    rows = ROWS.assign(noise=250_000 + ROWS.noise)
    column = next(c for c in prepared(tmp_path, rows)["schema"]["columns"] if c["name"] == "noise")
    assert column["quartiles"] == pytest.approx(rows.noise.quantile([0.25, 0.5, 0.75]), abs=2)
